"""Tells prose, such as sampled completions, from lines that are worth reading, in one pass."""

from weakref import WeakKeyDictionary

from monitor.core.signals import SIGNALS
from monitor.parse.config import ParserConfig
from monitor.parse.keys.mentions import EDGE, any_of
from monitor.parse.keys.trainers import Message, known_lines
from monitor.parse.prefilter import Prefilter

#: So many of the words below make a sentence; more if it has a count, as `done with step 5 in 2 s`.
_IN_SENTENCE, _IN_SENTENCE_WITH_COUNT = 2, 4
_FUNCTION_WORDS = """
    a an the and or but so then than if that this these which what who there each only not
    i we you he she they it its my our your their is are was were be has have do does
    can will would should must of to in on for with from by as into about between
"""
_SENTENCE_WORDS = frozenset(_FUNCTION_WORDS.split())

_NUMBER = r"(?:#|nan\b|inf\b|infinity\b)"
_UPRIGHT, _RULE = r"(?:\||│|┃)", r"(?:[-=+|_~]|\xe2[\x94\x95].)"
#: Lines that mean something by their layout, whatever their words.
_LAYOUTS = (
    r"""['"]:|[{}][^a-z]*$""",  # Of a dict.
    rf"(?:{_UPRIGHT} *-?{_NUMBER}|/ *{_UPRIGHT}) *{_UPRIGHT}$|^ *{_RULE}+$",  # Of a table.
    r'^ *file "|:$|^ *[-=*>~]+ ?(?:[a-z]+ ){0,3}[a-z]+[ =*<~-]*$',  # A heading.
    r"^ *(?:import|from \S+ import|def|class) ",
    rf"\[#:#|^ *#/(?:#|unknown) |{_RULE} +(?:#% +)?#/#",  # A progress bar.
)
_JOINED = rf"""(?:[:=]|',|\xef\xbc\x9a)[ \t'"\[(~+-]*{_NUMBER}"""
#: What is kept even if no key is known.
_VALUES = (
    f"{_JOINED}.*{_JOINED}",
    rf"^[ \t]+[a-z][\w/#@. -]*[:= ] *{_NUMBER}",  # It may stand under a heading.
    r"# */ *#|\[ *#",  # A count.
)
#: Five Chinese, Japanese or Korean characters. Their sentences have no spaces to count words by.
_UNSPACED = r"(?:[\xe3-\xed]..){5}"


class _Cues:
    """What to look for. In one automaton, words and layouts would multiply each other's states."""

    def __init__(self, config: ParserConfig) -> None:
        phrases = list(config.phrases())
        telling = {words for words, role in phrases if role in SIGNALS or role in ("epoch", "")}
        name = any_of(words for words, _ in phrases if words not in telling)  # Of a step or a time.
        known = known_lines()
        patterns = [*(each for each, _ in config.event_patterns), *known.remarks, *known.trials]
        #: None stands for a key that makes any line worth reading.
        self.words: Prefilter[Message | None] = Prefilter(
            [(any_of(telling), None), *((each.prefilter, each) for each in patterns)]
        )
        self.layouts = Prefilter(
            [
                ("|".join([rf"{name}[a-z_/]* ?[:=] *#", *_LAYOUTS]), "layout"),
                (rf"{EDGE}{name}[a-z_/]*(?:[ _]\(?[a-z]+\)?){{0,2}}[^a-z#.,]*#", "count"),
                ("|".join(_VALUES), "values"),
                (EDGE + name, "name"),
                (_UNSPACED, "unspaced"),
            ]
        )


_CUES: WeakKeyDictionary[ParserConfig, _Cues] = WeakKeyDictionary()


def is_prose(text: str, config: ParserConfig) -> bool:
    """Whether a masked line, with its prefixes blanked, is neither a message nor logged values.

    It names no signal, and is a sentence or else has nothing like a key with its value.
    """
    if (cues := _CUES.get(config)) is None:
        cues = _CUES[config] = _Cues(config)
    for pattern in cues.words.find(text):
        if pattern is None or pattern.regex.search(text):
            return False
    if "layout" in (found := cues.layouts.find(text)):
        return False
    if "count" in found:
        return _is_sentence(text, _IN_SENTENCE_WITH_COUNT)
    may_be_header = "name" in found and " #" not in text and ": " not in text
    if "values" in found or may_be_header:
        return "unspaced" in found or _is_sentence(text, _IN_SENTENCE)
    return True


def _is_sentence(text: str, needed: int) -> bool:
    return len(_SENTENCE_WORDS.intersection(text.lower().split())) >= needed
