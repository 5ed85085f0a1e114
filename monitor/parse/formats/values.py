"""Building the entries of data files and tables: keys with values, perhaps nested."""

import functools
import json
import re
import unicodedata
from datetime import UTC, datetime
from typing import Any

from monitor.core.snapshot import stateful
from monitor.parse import limits
from monitor.parse.config import ParserConfig
from monitor.parse.entry import Entry
from monitor.parse.keys.schema import Style

_LONGEST_VALUE = 80
_JSON = json.JSONDecoder(strict=False)
_NUMBER = r"[-+]?(?:\d{1,40}+\.?\d{0,40}+|\.\d{1,40}+)(?:[eE][-+]?\d{1,3})?"
_WRAPPED = re.compile(rf"(?:[\w.]{{1,20}}\()?\[?({_NUMBER}|nan|-?inf)\]?(?:\)|, \w+=.*|%)?")
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}(?:[, '\xa0\u202f]\d{3})++(?:\.\d++)?")
_DECIMAL_COMMA = re.compile(
    r"[-+]?(?:\d++|[1-9]\d{0,2}(?:[. \xa0\u202f]\d{3})++),\d++(?:[eE][-+]?\d++)?"
)
_DIGIT = re.compile(r"\d")
_FRACTION = re.compile(r"(\d{1,15}) ?/ ?(\d{1,15})")
_CLOCK = re.compile(r"(?:(\d{1,4}) days?, )?(\d{1,5}):(\d\d):(\d\d(?:\.\d{1,9})?)")
_SPAN = re.compile(r"(?:(\d{1,4})d ?)?(?:(\d{1,4})h ?)?(?:(\d{1,4})m ?)?(\d{1,9}(?:\.\d{1,9})?)s")
_BARS = re.compile(r"^[ \t]*+\||(?:\|[ \t]*+){1,4}\r?$", re.MULTILINE)
_TRAILING_COMMA = re.compile(r",(?=\s*+[}\]])")
#: What people put above a document: a comment, or the fence of a Markdown block.
PREAMBLE = re.compile(rb"(?:(?:```|//|# )[^\n]{0,200}\n){0,3}")
#: Keys whose text says what kind of entry this is.
KIND_KEYS = frozenset({"type", "mode", "phase", "split", "stage", "event", "kind", "subset"})
#: In a table with one value to a row, the keys of the value's name and of the value.
_NAME_KEYS, _VALUE_KEYS = ("tag", "metric", "name", "key"), ("value", "Value")


def parse_json(data: bytes | bytearray) -> Any:
    """Forgives trailing commas, and the table bars of a copy from a web page."""
    text = data.decode("utf-8", "replace")
    try:
        try:
            return _JSON.decode(text)
        except ValueError:
            return _JSON.decode(_TRAILING_COMMA.sub("", _BARS.sub("", text)))
    except ValueError:
        raise limits.SkippedError("bad_json") from None
    except RecursionError:
        raise limits.SkippedError("deep_nesting") from None


def to_number(text: str, decimal_comma: bool = False) -> float | None:
    """The number in a string value: plain, wrapped, a duration or a date."""
    if len(text) > _LONGEST_VALUE:
        return None
    try:
        return float(text)
    except ValueError:
        return _written_number(text, decimal_comma)


@functools.lru_cache(maxsize=1024)  # A column of text has few different values.
def _written_number(text: str, decimal_comma: bool) -> float | None:
    text = unicodedata.normalize("NFKC", text).strip().replace("\u2212", "-")
    grouped = _GROUPED.fullmatch(text)
    if _DECIMAL_COMMA.fullmatch(text) and (decimal_comma or not grouped):
        return float(re.sub(r"[.\s]", "", text).replace(",", "."))
    if grouped:
        return float(re.sub(r"[,'\s]", "", text))
    if wrapped := _WRAPPED.fullmatch(text):
        return float(wrapped[1])
    if span := _CLOCK.fullmatch(text) or _SPAN.fullmatch(text):
        days, hours, minutes, seconds = (float(part or 0) for part in span.groups())
        return ((days * 24 + hours) * 60 + minutes) * 60 + seconds
    try:
        moment = datetime.fromisoformat(text)
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    except (ValueError, OverflowError):
        return None


@stateful
class EntryBuilder:
    """Keys and numbers, being gathered."""

    def __init__(self, kind: str = "", media_key: str | None = None) -> None:
        """A nested object that has `media_key` describes an image or a table, and is left out."""
        self._media_key = media_key
        self.keys: list[str] = []
        self.numbers: list[float] = []
        self.kind = kind
        self.unread: list[str] = []  #: Keys whose text has digits, but is no number.

    def add(self, key: str, number: float) -> None:
        self.keys.append(key)
        self.numbers.append(number)

    def add_text(self, key: str, text: str, decimal_comma: bool = False) -> None:
        if (number := to_number(text, decimal_comma)) is not None:
            self.add(key, number)
        elif fraction := _FRACTION.fullmatch(text):  # "global_step/max_steps": "220/438"
            name, _, of = key.partition("/")
            self.add(name, float(fraction[1]))
            self.add(of or f"{name} total", float(fraction[2]))
        elif key.lower() in KIND_KEYS:
            self.kind += " " + text[:_LONGEST_VALUE]
        elif len(text) <= _LONGEST_VALUE and _DIGIT.search(text):
            self.unread.append(key)

    def add_cells(self, row: dict[str, str], decimal_comma: bool) -> None:
        for key, cell in row.items():
            if cell:
                try:
                    self.numbers.append(float(cell))
                    self.keys.append(key)
                except ValueError:
                    self.add_text(key, cell, decimal_comma)

    def add_json(self, data: dict[str, Any], prefix: str = "", depth: int = 1) -> None:
        if depth > limits.NESTING:
            raise limits.SkippedError("deep_nesting")
        for key, value in name_value(data).items():
            kind = type(value)
            if kind is list and len(value) == 1 and type(value[0]) is float:
                kind, value = float, value[0]
            if kind is float or (kind is int and abs(value) < 1e300):
                self.keys.append(prefix + key)
                self.numbers.append(float(value))
            elif kind is str:
                self.add_text(prefix + key, value)
            elif kind is dict and self._media_key not in value:
                self.add_json(value, f"{prefix}{key}/", depth + 1)

    def build(
        self, config: ParserConfig, style: Style, line: int | None = None, text: str = ""
    ) -> Entry:
        if len(self.keys) > limits.KEYS:
            raise limits.SkippedError("many_keys")
        kind = self.kind and config.key_rules.evaluation.intersection(config.read_key(self.kind)[0])
        keys = [f"{min(kind)} {key}" for key in self.keys] if kind else self.keys
        return Entry(config.schema(tuple(keys), style), self.numbers, line, text)


def name_value(data: dict[str, Any]) -> dict[str, Any]:
    """`{"tag": "loss", "value": 2}` is `{"loss": 2}`."""
    for value_key in _VALUE_KEYS:
        if value_key in data:
            name = next((data[key] for key in _NAME_KEYS if type(data.get(key)) is str), None)
            if name:
                return {name if key == value_key else key: item for key, item in data.items()}
    return data
