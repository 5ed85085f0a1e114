"""Values that are indented under headings, which say what the values are of."""

import re
from typing import NamedTuple

from monitor.core.snapshot import stateful
from monitor.parse.config import ParserConfig
from monitor.parse.keys.roles import PARTIAL, TIER, KeyRules, words

_HEADING = re.compile(r"[^\w:]{0,8}(?P<name>[^\W\d][\w#/@ .()-]{0,60}):")
#: `--> EVAL PERFORMANCE`, `***** eval metrics *****`
_BANNER = re.compile(r"[-=*>~]{1,40}+ ?(?P<name>[A-Za-z]{1,20}(?: [A-Za-z]{1,20}){0,3})[ =*<~-]*+")
_DEEPEST, _MOST_LINES = 8, 400


@stateful
class Heading(NamedTuple):
    """A template's part for lines that are a name and a colon."""

    name: str
    indent: int
    aside: bool  #: What is under it is settings or source code.
    evaluation: bool = False


def find_heading(text: str, key_rules: KeyRules) -> Heading | None:
    content = text.lstrip()
    indent = len(text) - len(content)
    if content.startswith('File "'):  # A frame of a traceback.
        return Heading("", indent, True)
    if not (match := _HEADING.fullmatch(content) or _BANNER.fullmatch(content)):
        return None
    name = words(match["name"])
    evaluation = not key_rules.evaluation.isdisjoint(name)
    if match.re is _BANNER and not evaluation:
        return None
    return Heading(match["name"], indent, not key_rules.asides.isdisjoint(name), evaluation)


@stateful
class Outline:
    """`mean: 2` under `reward:` is a reward, and `loss: 2` under `Validation:` is `eval loss`."""

    def __init__(self, config: ParserConfig) -> None:
        self._config = config
        self.headings: list[Heading] = []
        self._lines = 0

    def enter(self, heading: Heading) -> None:
        self.follow(heading.indent)
        self.headings = [*self.headings[-_DEEPEST:], heading]
        self._lines = 0

    def follow(self, indent: int) -> None:
        """Leave the headings that a line with this indent is not under."""
        self._lines += 1
        while self.headings and (indent <= self.headings[-1].indent or self._lines > _MOST_LINES):
            self.headings.pop()

    def full_key(self, key: str) -> str | None:
        """The key with its headings, if that is a name that we know."""
        full = "/".join([*(heading.name for heading in self.headings), key])
        key_role = self._config.read_key(full)[1]
        known = key_role and key_role.rank < PARTIAL * TIER
        wanted = self._config.is_wanted(full) or self._config.key_rules.component(full)
        return full if known or wanted else None
