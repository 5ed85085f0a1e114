"""The ways that progress bars are drawn, as patterns over a masked line."""

import re
from collections.abc import Iterator

_RATE = r"(?:(?P<rate>#)|\?)(?P<unit> ?[A-Za-z]{1,12}/[A-Za-z ]{1,12})"
_TQDM = re.compile(
    r"(?:#%\|[^|]{0,400}\| *+(?P<n>#)[kM]?/(?P<total>#)[kM]?|(?<![\w#/])(?P<count>#)[a-z]{2,8})"
    rf" \[(?P<passed>[#:]{{3,5}})(?:<[#:?]{{1,5}})?, *+{_RATE}"
    r"(?P<postfix>,(?:[^\[\]]|\[[^\[\]]{0,80}\]){0,2000}+)?\]"
)
#: Rich's and Ultralytics's: a line, a count, and then times, a rate and values.
_RULED = re.compile(
    r"(?:#% ++)?(?<![━─╸╺])[━─╸╺]{4,}+ ++(?:#% ++)?(?P<n>#)/(?P<total>#)"
    r"(?:[ •<]|[-#:]{3,8}+(?= |<|$)|#s(?![\w/])|(?P<rate>#) ?(?P<unit>it/s|s/it)){0,40}+"
    r"(?P<postfix>.*)"
)
#: Keras's, with `verbose` 1 or 2.
UNTITLED = re.compile(
    r" *+(?P<n>#)/(?:(?P<total>#)|Unknown)"
    r"(?: \[[=>.]{3,}+\] -| [━─╸╺]{4,}+| -| (?=#s #))(?= ?(?:ETA: |#s\b|#:#))"
    r"(?: ETA:)? ?(?:#s\b|#:#(?::#)?)(?P<postfix>.*)"
)
#: fastprogress's. Its epochs are not counted as in the table between its bars.
KEYLESS = re.compile(r"\|[█-]{10,}+\| #% \[#/# ")

STEP_UNITS = frozenset({"it", "batch", "batches", "step", "steps", "iter", "epoch", "update"})
TRAINING_TITLES = frozenset({"train", "training", "epoch", "step", "steps", "iter", "iteration"})
OTHER_TASKS = re.compile(
    r"load|sav|process|generat|sampl|token|map|filter|extract|writ|captur|rollout"
)


def find_bars(text: str) -> Iterator[re.Match[str]]:
    """The bars that may have a title before them."""
    if " [#:#" in text:
        return _TQDM.finditer(text)
    return _RULED.finditer(text) if "#/#" in text and not text.isascii() else iter(())
