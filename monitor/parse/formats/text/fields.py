"""Finds the keys and values in a masked line, in any of the ways that people print them."""

import re
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from monitor.core.redaction import HIDDEN, redact
from monitor.core.signals import SIGNALS
from monitor.parse.config import ParserConfig
from monitor.parse.formats.text import prefixes
from monitor.parse.keys.roles import KeyRules, words

_LOOK_BACK = 160  # A key ends within this many characters of its value.

_VALUE = re.compile(
    r"(?<![\w#@])(?:(?P<clock>#:#(?::#)?)|#(?![#_])|(?P<word>[-+]?(?:(?<![\w.#])\.)?(?:nan|inf(?:inity)?))(?![\w/]))"
    r"|(?:(?<=step)|(?<=iter)|(?<=epoch)|(?<=\bep)|(?<=\bit)|(?<=^e))"
    r"#(?![\w/#]*+['\"]? ?[:=]['\"]?#)",
    re.IGNORECASE,
)
#: Where one may begin, which is quicker to search for.
_VALUE_START = re.compile(
    r"#|n(?=an)|N(?=[aA][nN])|i(?=nf)|I(?=[nN][fF])|\+(?=[.nNiI])|-(?=[.nNiI])|\.(?=[nNiI])"
)
_NOT_FINITE = re.compile(r"nan\b|inf(?:inity)?\b")
_FRACTION = re.compile(r" {0,8}(?:/| of | out of ) {0,8}#")
_UNIT = re.compile(
    r"(?P<size>[kKM](?![A-Za-z]))? ?(?:"
    r"(?P<rate>[A-Za-z]{0,10}/s(?:ec)?(?:/[A-Za-z]{3,6})?|(?:m?s|sec)/(?:it|iter|step|batch))"
    r"|(?P<time>ms|us|s|secs?|seconds|mins?|minutes|hours)"
    r")(?![\w/\]])(?! ?[:=]| [-+]?(?:#|nan))"
    r"|(?P<short>[kKM](?![\w/]))|[A-Za-z%]{1,6}+"
)
_SPAN = re.compile(r"#h ?#m(?:in)?(?: ?#s)?\b|#m(?:in)? ?#s\b")
_SPAN_UNIT, _SECONDS = re.compile(r"#([hms])"), {"h": 3600.0, "m": 60.0, "s": 1.0}
_TIMES, _SHARES = ("time", "step_time"), ("truncated_ratio", "clip_fraction")
_DECIMALS = re.compile(r",#(?![,\w/]*#)")
#: The factor of a number that stands after a decimal comma.
DECIMALS = 0.0
_INDEXED = re.compile(r"(: )(?:#|(?P<word>nan))(?P<clock>)(?![\w/])")
_SIZES = {"k": 1e3, "K": 1e3, "M": 1e6}
#: Read backwards from the value: what joins it to its key, and then the key.
_BEHIND = re.compile(
    r"(?P<open>[ \t]*+[\[(~→↓↑]?[ '\"]*+)"
    r"(?P<joint>:si |[:=\uff1a]|>[-=]{1,2}|si |saw |fo |,(?=['\"]))?(?P<quote>[ \t]*+['\"]?)"
    r"(?P<key>(?:\)[\w/ ]{1,24}\( ?)?(?:[\w#@/.\-]++(?: (?![ \-])(?=[\w#]))?){1,8})?"
)
#: `loss at step 100: 2.5` and `loss after 100 steps: 2.5` have their count between key and value.
_COUNT = r"(?:(?:global|mini)[ _-]?)?(?:step|iter|iteration|batch|epoch|episode|update)"
_INNER_COUNT = re.compile(
    rf"(?<=\w) ++(?:at|after|on|in|of|for|@) (?:(?P<before>{_COUNT})[ ~]{{1,12}}+(?P<n>#)(?:/#)?"
    rf"|(?P<m>#) (?:(?P<after>{_COUNT})|example|sample)e?s)(?=(?: ?[:=]| is:?) *+(?:#|nan|inf))",
    re.IGNORECASE,
)
_KEY_AFTER = re.compile(r" ((?:avg |mean )?(?:loss|reward))(?= ?[,|;]|$)", re.IGNORECASE)
_SPLITS = re.compile(r"\btrain(?:ing)?/(val\w*|test|eval|dev)\b", re.IGNORECASE)
#: In `after 20 steps with reward 5`, the first words belong to the number before.
_AFTER_UNIT = re.compile(r"^(?:(?:time)?steps|[a-z]+ed|done) (?:with|and) (?:an? )?", re.IGNORECASE)
_AFTER_NAME = re.compile(r"[:=] ?[^\s#]*$")
_ONE_NAME = re.compile("[_/]")
_COUNTS = frozenset({"step", "epoch"})
_PLACING = frozenset({"step", "epoch", "total", "time"})
_SEPARATORS = " \t|,;:-[](){}'\""
_TRAIN_WORDS = frozenset({"train", "training"})

#: A value is the sum of these numbers, each given by its place in the line and a factor.
Terms = tuple[tuple[int, float], ...]
RoleOf = Callable[[str], str | None]


class Field(NamedTuple):
    key: str
    terms: Terms
    constant: float = 0.0
    start: int = 0  #: Of the key.
    joined: bool = True  #: By `:` or `=`, and not by a mere space.


class Scan(NamedTuple):
    fields: list[Field]
    other_words: int  #: Words that are part of no key.
    not_metrics: bool  #: It is introduced as settings or as a sample.


def scan(text: str, config: ParserConfig) -> Scan:
    """The fields of a masked line. Those after a word like `validation` get it in their key."""
    fields: list[Field] = []
    key_rules, role = config.key_rules, config.role_of
    if "#" not in text and not _NOT_FINITE.search(text.lower()):
        return Scan(fields, 0, "{" in text and not key_rules.not_metrics.isdisjoint(words(text)))
    other_words, not_metrics, context, valued = 0, False, "", False
    taken: set[str] = set()
    subject, warned = "", False
    for field, between in _fields(text, role):
        if spoken := words(between) if between.strip(_SEPARATORS) else ():
            other_words += len(spoken)
            # A script that has not set its logger's level logs its steps as warnings.
            level = "WARNING" in between and field is not None and role(field.key) in _COUNTS
            warned |= level
            asides = key_rules.not_metrics.intersection(spoken) - ({"warning"} if level else set())
            not_metrics |= (not valued and bool(asides)) or (warned and not level)
            subject = "loss" if spoken[-1] == "loss" else ""
        if field is None:
            break
        key = field.key
        if subject and (key.lower() in _TRAIN_WORDS or key.lower() in key_rules.evaluation):
            key = f"{key} {subject}"  # `loss: train 2.5, val 2.7`
        own, key_role = config.read_key(key)
        titles = not valued and _sets_scene(key, own, config)
        for word in spoken + own if titles else spoken:
            if word in key_rules.evaluation:
                context = word
            elif word in _TRAIN_WORDS and "end" not in spoken:  # "at the end of training"
                context = ""
        if own and own[0] in _TRAIN_WORDS:
            context = ""
        if not valued:
            not_metrics |= own[-1:] == ("idx",) and key_role is None
            valued = key_role is not None and key_role.role not in _PLACING
        if key:
            key = f"{context} {key}" if context and context not in own else key
            if spoken and key in taken:  # `loss[loss=1], tot_loss[loss=2]`
                key = " ".join((*spoken[-2:], key))
            taken.add(key)
            fields.append(field if key == field.key else field._replace(key=key))
    return Scan(fields, other_words, not_metrics)


def _sets_scene(key: str, own: tuple[str, ...], config: ParserConfig) -> bool:
    """`eval step 5: loss` and `val 3/9: loss` say what follows; `val_loss` is just one key."""
    evaluation, role = config.key_rules.evaluation, config.role_of
    if evaluation.isdisjoint(own) and _TRAIN_WORDS.isdisjoint(own):
        return False
    rest = role(" ".join(word for word in own if word not in evaluation))
    counts = not _COUNTS.isdisjoint((rest, own[-2:-1] == ("at",) and role(own[-1])))
    return counts or (rest is None and not _ONE_NAME.search(key))


def as_evaluation(found: Iterable[Field], key_rules: KeyRules) -> list[Field]:
    """The same fields, each with a word for evaluation in its key."""
    unmarked = key_rules.evaluation.isdisjoint
    return [it._replace(key=f"eval {it.key}") if unmarked(words(it.key)) else it for it in found]


def clock_terms(start: int, end: int) -> Terms:
    """The seconds in the `#:#` or `#:#:#` between these places."""
    return tuple((at, 60.0 ** ((end - at) // 2)) for at in range(start, end, 2))


def _fields(text: str, role: RoleOf) -> Iterator[tuple[Field | None, str]]:
    """Each field, with the text between the one before it and its key."""
    if ("oss " in text or "ost " in text or "ard " in text) and (it := _INNER_COUNT.search(text)):
        key = it["before"] or it["after"] or "progress"
        key = "batch" if key.lower().endswith("batch") else key
        yield Field(key, ((it.start("n" if it["n"] else "m"), 1.0),), start=it.start()), ""
        text = prefixes.blank(text, *it.span())
    done = 0
    for begins in _VALUE_START.finditer(text):
        if (start := begins.start()) < done or not (value := _VALUE.match(text, start)):
            continue
        behind = _BEHIND.match(text[max(done, start - _LOOK_BACK) : start][::-1])
        assert behind  # Every part of the pattern is optional.
        key, at = _key(text, behind, start)
        if value["word"] and not key:
            continue
        joined = behind["joint"] in (":", "=", ",", "\uff1a")
        between = text[done:at]
        if (indexed := _INDEXED.match(text, value.end())) and role(key) in SIGNALS:
            value = indexed  # `throughput: 0: 2775.7` begins with the number of a policy.
            start = indexed.end(1)
        done = end = value.end()
        if "[" in behind["open"] and text[end : end + 1] in (",", " ") and joined:
            key = ""  # The first of a list.
        if value["word"]:
            yield Field(key, (), float(value["word"].replace(".", "")), at, joined), between
        elif span := _SPAN.match(text, start):
            done = span.end()
            terms = [(it.start(), _SECONDS[it[1]]) for it in _SPAN_UNIT.finditer(text, start, done)]
            yield Field(key if role(key) in _TIMES else "", (*terms,), 0.0, at, joined), between
        elif value["clock"]:
            key = key if role(key) == "time" else ""
            yield Field(key, clock_terms(start, end), 0.0, at, joined), between
        elif _DECIMALS.match(text, end) and role(key) in SIGNALS:
            done = end + 2
            yield Field(key, ((start, 1.0), (end + 1, DECIMALS)), 0.0, at, joined), between
        elif (total := _FRACTION.match(text, end)) and (splits := _SPLITS.search(key)):
            done = total.end()  # `train/val loss: 2.5/2.7`
            for name, place in ("train", start), (splits[1], done - 1):
                yield Field(key.replace(splits[0], name), ((place, 1.0),), 0.0, at, joined), ""
        else:
            scale = 1.0
            if total:
                done = total.end()
            elif unit := _UNIT.match(text, end):
                done = unit.end()
                key, scale = _with_unit(key, unit, joined, role)
            elif not key and (named := _KEY_AFTER.match(text, end)):
                key, done = named[1], named.end()
            # What a share is made of is no progress.
            if role(key) is None and not text.endswith("% (", 0, start):
                key = _place(key, text, done, bool(total), behind["open"])
            yield Field(key, ((start, scale),), 0.0, at, joined), between
            if total and (counted := role(key)) in _COUNTS:
                yield Field(f"{counted} total", ((done - 1, 1.0),), start=done), ""
    yield None, text[done:]


def _key(text: str, behind: re.Match[str], value_start: int) -> tuple[str, int]:
    """The key before a value, and where it begins."""
    end = value_start - max(behind.start("key"), 0)
    key = _AFTER_UNIT.sub("", (behind["key"] or "")[::-1].lstrip("#-./@ "))
    key = "" if key.endswith("..") else key
    first, _, rest = key.partition(" ")
    # Keys are shown, and in `API_KEY=abc tokens/s 5` the secret reads as a key's first word.
    before = text[max(end - len(key) - _LOOK_BACK, 0) : end - len(key)]
    if rest and _AFTER_NAME.search(before) and redact(before + first).endswith(HIDDEN):
        key = rest
    return key, end - len(key)


def _with_unit(key: str, unit: re.Match[str], joined: bool, role: RoleOf) -> tuple[str, float]:
    """The key and the factor of a number that this unit follows."""
    scale = _SIZES.get(unit["size"] or unit["short"], 1.0)
    if unit[0] == "%" and role(key) in _SHARES:
        scale = 0.01
    elif unit["rate"]:
        key = f"{key} {unit['rate']}" if joined and not role(key) else unit["rate"]
    elif unit["time"] and not key and unit.string[unit.start() - 2 : unit.start() - 1] in " (":
        key = f"time ({unit['time']})"
    elif unit["time"] not in (None, "s") and role(key) in _TIMES:
        key = f"{key} ({unit['time']})"
    elif role(key) in _COUNTS and scale == 1:
        key = ""  # A duration or a share, as in `step: 2.6ms`.
    return key, scale


_THEN_FRACTION = re.compile(r"[\]):, ]{0,4}[\[( ] {0,8}# {0,8}/ {0,8}#")
_PAIR = re.compile(r" *+\[ {0,8}(?P<epoch>#), {0,8}(?P<progress>#)\] [A-Za-z]")


def _place(key: str, text: str, end: int, fraction: bool, opening: str) -> str:
    """Name the counters that have no key, as in `Train: [4][120/321]` or `[2, 400] loss`."""
    if not key and (pair := _PAIR.match(text)):
        return next((name for name in ("epoch", "progress") if pair.end(name) == end), "")
    if not key and text[:end].strip() == "[#" and text.startswith("]\t", end):
        return "progress"  # A round of boosting.
    anonymous = not key or key.rpartition(" ")[2].lower() in _TRAIN_WORDS
    if anonymous and (key or "[" in opening) and _THEN_FRACTION.match(text, end):
        return "epoch"
    return "progress" if anonymous and (fraction or ("[" in opening and key)) else key
