"""Making text from a log safe to send: no secrets, no training text, no control characters."""

import functools
import hashlib
import re
import shlex
from collections.abc import Callable, Sequence
from itertools import pairwise

from monitor.core.formatting import printable

HIDDEN = "[redacted]"
OMITTED = "[text]"
EXCERPT_WIDTH = 240
#: Only this much of a line is looked at, which bounds the time that the patterns take.
_LONGEST = 20_000

#: How a secret's name ends. What follows such a name is hidden, whatever it is.
_SECRET_NAME = (
    r"(?:secrets?|passw(?:or)?ds?|pass(?:phrase|code)|pwd|cred(?:ential)?s|credential"
    r"|authorization|cookies?|signature|(?<![a-z])(?:sig|auth|dsn)"
    r"|(?:api|access|private|account|secret|license|wandb)[ _.-]?keys?"
    r"|(?<!per[_-])(?<!per )(?<!/)token|webhook(?:_url)?)"
    r"(?:[_-](?:key|id|base|b64|base64|value|str|string|prod|dev|v?\d{1,2})){0,2}"
)
#: These also end the names of metrics, such as `forward_pass`, so a measurement may follow.
_DOUBTFUL_NAME = r"(?:key|(?<!by)pass|(?<![a-z])(?:pw|psk|pat|pin|jwt|sas|salt))(?:_?\d{1,2})?"
#: In an environment variable, the word may stand anywhere: `TOKEN_FOR_CI`.
_VARIABLE = (
    r"(?<![A-Z0-9])(?:(?:API)?KEYS?|PASS(?:WORD|WD)?|SECRET|(?<!PER_)TOKEN)"
    r"(?:_(?!(?:FILE|PATH|DIR)\b)[A-Z0-9]{1,20}){0,4}"
)
_NO_SECRET = (
    r"(?!['\"]?(?:[-+]?(?:\d*\.\d+(?:e[-+]?\d+)?|\de[-+]\d+|\d{1,3}|nan|inf)(?:%|[mun]?s|/\d+)?"
    r"|(?i:true|false|none|null))(?:['\"]?(?:[\s,;|)}\]]|$)))"
)
_QUOTED = r"""(?:"(?:[^"\\]|\\.)*(?:"|$)|'(?:[^'\\]|\\.)*(?:'|$))"""
_ESCAPED = r"""\\+['"].*?(?:\\+['"]|$)"""  # A quoted value in a JSON string.
_WORD = rf"(?:{_QUOTED}|{_ESCAPED}|\S+)"
#: A bare value goes on over a comma or the like, unless the next name follows.
_VALUE = (
    rf"(?!\[redacted])(?:[bfru]?{_QUOTED}|{_ESCAPED}|\w{{0,30}}[(\[](?:{_QUOTED}|[^'\")\]])*[)\]]\S*"
    r"|(?:(?i:bearer|basic|token) )?(?:[^\s,;}]|[,;}](?=[^\s,;}])(?!['\"]?[\w/]{1,40}['\"]?[:=]))+)"
)
_IS = r"\\*['\"]?]?\s{0,9}(?:=>|:=|[:=]|%3[Dd])\s{0,9}"
_NEXT_ARGUMENT = r"(?:['\"],)? +"
_TEXT_NAME = (
    r"(?:prompt|completion|response|answer|question|query|text|content|message|input|output"
    r"|generation|generated|sample|solution|instruction|target|prediction|ground_truth|reference)s?"
)

#: A password in a URL is often not escaped, and may hold `/`, `?` and `@`.
_URL_PASSWORD = r"(?<=://)(?:[^/\s:\[]{0,200}:\S{1,500}|[^/\s]+)@", f"{HIDDEN}@"
_QUERY = r"""(://[^\s?'"]{1,500}\?|/[\w.%-]{0,200}\?(?=\w)|\w\?(?=[\w.%-]{1,80}=))[^\s'"]+"""
#: What shows that a path is a URL's and no file's, and then that path.
_URL = (
    r"""((?:\b(?:http|ws)s?://[^\s/'"]{1,200}|(?<![\w./-])[\w.-]{1,200}(?:\.[a-z]{2,9}|:\d{1,5})"""
    r"""|(?:(?i:ur[il]|endpoint)|\b(?:GET|POST|PUT|PATCH|DELETE|HEAD)|\)')['":= ]{1,4})(?=/)"""
    r"""|(?<![\w./-])(?=/(?:api|v\d|services|(?:web)?hooks?)/))([^\s'"]+)"""
)
_TOKENS = (
    r"(?<![\w./+-])(?:[\w.-]{0,30}[._-])?[A-Za-z0-9+/]{32,}+(?![\w-])",  # Base64
    r"(?<![\w+-])(?:[a-z]{2,}\d?[_-])*+[\w+-]{18,}",  # Its form for URLs, after any prefix
    r"[A-Za-z0-9]{20,}",  # With words around it that outweigh it
)
#: A token has an unbroken part with more than one kind of character, unlike `Qwen3-VL-30B-A3B`.
_CORE = r"(?<![^\W_])(?=[^\W_]*?{})(?=[^\W_]+?{})[^\W_]{{10,}}"
_MIXED_CORE = _CORE.format("[a-z]", "[A-Z]")
_ANY_CORE = r"[\da-f-]{36}|" + _CORE.format("[A-Za-z]", r"(?:\d|[a-z][A-Z])")
#: Each time that one of these occurs, it weighs for chance or against it.
_SIGNS_OF_CHANCE = {
    r"[a-z](?=[A-Z\d])|\d(?=[A-Za-z])|[A-Z](?=\d|[A-Z][a-z])": 4,  # A change of kind
    r"(?i)[jkqvwxyz]": 5,
    r"(?i)[aceilnorst_-]": -3,
    r"[A-Z][hlrty]?[aeiouy][a-z]": -8,  # The start of a word
    r"[\da-f]{4}-[\da-f]{12}": 50,  # The end of a UUID
}
#: These only seem random: a C++ symbol, and what has one case and is in a path or named as an id.
_MANGLED = r"\b_Z(?:[GLNTZ]|St|\d)\w+"
_FILE = r"(?<![\w./-])(?:[\w.-]*+/[\w./-]*|[\w-]++\.[a-z]{2,11}\b)"
_NAMED_ID = (
    r"(?<![A-Za-z])(?i:run|job|trial|experiment|request|commit|revision|resolve|blob|hash|checksum"
    r"""|sha\d*|md5)s?(?i:[ _-]?(?:uu)?id)?[-_/:='" ]{1,4}(?:[a-z\d-]+|[A-Z\d]+)(?![A-Za-z\d])"""
)
_IN_ONE_CASE = rf"{_FILE}|{_NAMED_ID}|(?P<token>[A-Za-z0-9]{{20,}})"
#: Characters of which every match has one, the pattern, and its replacement. A text with none of
#: them, as most keys are, spares the time that it takes to compile the pattern.
_SECRETS = [
    ("-", r"-----BEGIN [A-Z ]*PRIVATE KEY.*", HIDDEN),
    ("@", *_URL_PASSWORD),
    (
        "@",
        r"(?<![\w./:@-])([A-Za-z][\w.-]{0,60}:)(?!//)\S{1,200}"
        r"@(?!sha256:)(?=[A-Za-z][\w-]+(?:[.(/]\D|:\d+(?![\d.])|\(\d)|\d+\.\d+\.\d)",
        rf"\1{HIDDEN}@",
    ),
    (" ", r"(?i)\b(bearer|basic) +[\w.~+/=-]{8,}", rf"\1 {HIDDEN}"),
    (":", r"(?i)(\bcookie: )[^'\"]+", rf"\1{HIDDEN}"),
    (":=%", rf"(?i)({_SECRET_NAME}{_IS}){_VALUE}", rf"\1{HIDDEN}"),
    ("=", rf"({_VARIABLE}=){_NO_SECRET}{_WORD}", rf"\1{HIDDEN}"),
    # "Missing key: ..." and "in the backward pass: ..." are sentences.
    (
        ":=%",
        r"(?i)(?<!missing )(?<!unexpected )(?<!unknown )(?<!duplicate )(?<!ward )"
        rf"({_DOUBTFUL_NAME}{_IS})(?!\s){_NO_SECRET}{_VALUE}",
        rf"\1{HIDDEN}",
    ),
    ("-", rf"(?i)(--[\w.-]{{0,40}}{_SECRET_NAME}{_NEXT_ARGUMENT}){_WORD}", rf"\1{HIDDEN}"),
    (
        "-",
        rf"(?i)(--[\w.-]{{0,40}}{_DOUBTFUL_NAME}{_NEXT_ARGUMENT})(?!--){_NO_SECRET}{_WORD}",
        rf"\1{HIDDEN}",
    ),
    # A name and its value as a pair: `setdefault("HF_TOKEN", "...")`, `<password>...`.
    (
        "(",
        rf"(?i)(\(['\"][\w-]{{0,40}}(?:{_SECRET_NAME}|[_-]{_DOUBTFUL_NAME})['\"], ?){_QUOTED}",
        rf"\1{HIDDEN}",
    ),
    ("<", rf"(?i)(<[\w-]{{0,40}}(?:{_SECRET_NAME}|{_DOUBTFUL_NAME})>)[^<]+(?=</)", rf"\1{HIDDEN}"),
    # After a space alone, only what is quoted or is no plain word: "password for", "key 3".
    (
        " ",
        r"(?i)((?:password|passphrase|secret(?:_access_key)?|(?:api|access)[ _-]?(?:key|token))"
        rf"(?: is| was| provided)?:? +)(?:{_QUOTED}|(?=[a-z]{{0,60}}[\d!#$%&*+@^])\S{{4,}})",
        rf"\1{HIDDEN}",
    ),
    # Commands and calls that take a secret under no such name.
    (
        "-",
        rf"((?<![\w-])(?:-[a-zA-Z]{{0,5}}[uU]|--(?:proxy-)?user)(?:{_NEXT_ARGUMENT}|=)?)"
        rf"(?!\d+:\d+\b)(?=\\*['\"]?[\w.@\\$-]{{0,80}}:\S){_WORD}",
        rf"\1{HIDDEN}",
    ),
    (
        "-",
        r"(\b(?:(?:sshpass|login|mysql\w*|mariadb|mongo\w*)\b[^|;&]{0,200}?[ '\"]-p"
        rf"|redis-cli\b[^|;&]{{0,200}}?[ '\"]-a)(?:{_NEXT_ARGUMENT})?){_WORD}",
        rf"\1{HIDDEN}",
    ),
    (
        " ",
        rf"(\bwandb{_NEXT_ARGUMENT}['\"]?login(?: --\S+){{0,3}}{_NEXT_ARGUMENT})"
        r"(?![a-z]+\b|-)\S+",
        rf"\1{HIDDEN}",
    ),
    ("(", rf"((?:login|Auth)\()(?:{_QUOTED},? ?)+", rf"\1{HIDDEN}"),
    # Too short to be told from a name every time.
    ("A-", r"\b(?:A[KS]IA[A-Z0-9]{16}|glpat-[\w-]{20,})", HIDDEN),
]


def _is_random(text: str) -> bool:
    """Chance gives more changes of case, digits and rare letters than names do."""
    score = sum(weight * len(re.findall(sign, text)) for sign, weight in _SIGNS_OF_CHANCE.items())
    return score > 0


def _hide_random(pattern: str, core: str, text: str) -> str:
    """Hides each group `token` that is random, as is a part of it that matches `core`."""

    def hide(match: re.Match[str]) -> str:
        cores = re.findall(core, match["token"] or "")
        return HIDDEN if any(map(_is_random, cores)) and _is_random(match[0]) else match[0]

    return re.sub(rf"{_MANGLED}|{pattern}", hide, text, flags=re.ASCII)


def _hide_in_path(url: re.Match[str]) -> str:
    path = re.sub(r"^(/(?:api/)?(?:services|(?:web)?hook\w*)/).+", rf"\1{HIDDEN}", url[2])
    return url[1] + _hide_random(rf"{_NAMED_ID}|(?P<token>[\w+%-]{{16,}})", _ANY_CORE, path)


def without_tokens(text: str) -> str:
    """Without what URLs hide, and tokens in mixed case. Any other name or id stays."""
    text = re.sub(_QUERY, rf"\1{HIDDEN}", re.sub(*_URL_PASSWORD, text))
    text = re.sub(_URL, _hide_in_path, text)
    for token in _TOKENS:
        text = _hide_random(f"(?P<token>{token})", _MIXED_CORE, text)
    return text


def redact(text: str) -> str:
    """`text` on one line, without whatever looks like a password, a token or a signed URL."""
    text = printable(text[:_LONGEST])
    for marks, pattern, replacement in _SECRETS:
        if any(mark in text for mark in marks):
            text = re.sub(pattern, replacement, text)
    return _hide_random(_IN_ONE_CASE, _ANY_CORE, without_tokens(text))


def redact_command(arguments: Sequence[str]) -> list[str]:
    """An argument may be a secret by the one before it, so they are judged as one line."""
    line = f" {redact(shlex.join(arguments))} "

    def shown(before: str, argument: str) -> str:
        if f" {shlex.quote(argument)} " in line:
            return redact(argument) if " " in argument else argument  # Its quotes may hide one.
        if re.fullmatch(r"-[a-z]{0,5}c", before):  # A script, of which the rest may be shown.
            return redact(argument)
        name = re.match(r"[\w.+/-]{1,80}=", argument)
        return name[0] + HIDDEN if name and f" {name[0]}" in line.replace("'", "") else HIDDEN

    return [shown(*pair) for pair in pairwise(["", *arguments])]


@functools.lru_cache(4096)
def safe_name(name: str, hide: Callable[[str], str] = without_tokens) -> str:
    """For a run, a label or a key. Two that differ only in their secrets stay apart."""
    shown, digest = hide(name), hashlib.sha256(name.encode(errors="backslashreplace"))
    return f"{shown}~{digest.hexdigest()[:8]}" if HIDDEN in shown else name


def _unquote(match: re.Match[str]) -> str:
    """Keys, paths, numbers and an exception's message may stand in quotes. Sentences may not."""
    quoted: str = match[0]
    if match.string.endswith(("Error(", "Exception("), 0, match.start()):
        return quoted
    prose = quoted.count(" ") >= 3 or "\\n" in quoted or sum(c > "\u2fff" for c in quoted) > 3
    return OMITTED if prose else quoted


def without_text(line: str) -> str:
    """Without what its name or its markup shows to be a prompt or a completion."""
    named = rf"(?i)((?<![a-z]){_TEXT_NAME}['\"]?(?: ?[:=]|\]) ?)"
    line = re.sub(rf"{named}{_QUOTED}", rf"\1{OMITTED}", line)
    # Unquoted text has no end that can be told, so the rest of the line goes with it.
    line = re.sub(
        rf"{named}(?![\s:=]|[-+]?\.?\d[\d.e+-]*(?:[,;}}|]|$| [-|]| \S+ ?[:=])|\[text]).+",
        rf"\1{OMITTED}",
        line,
    )
    return re.sub(r"<\|\w+\|>.*|<think>.*|\[INST].*", OMITTED, line)


def excerpt(line: str, key: str = "") -> str:
    """A log line as an alert may show it. A long one is cut to its start and the part at `key`."""
    line = " ".join(re.sub(rf"(?<!\w){_QUOTED}", _unquote, without_text(redact(line))).split())
    if len(line) <= EXCERPT_WIDTH:
        return line
    head = EXCERPT_WIDTH // 4
    at = line.find(key, head) if key and key not in line[: EXCERPT_WIDTH - head] else -1
    if at >= 0:
        line = f"{line[:head]} … {line[at:]}"
    return line if len(line) <= EXCERPT_WIDTH else f"{line[: EXCERPT_WIDTH - 1]}…"
