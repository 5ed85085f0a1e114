"""Making text from a log safe to send: no secrets, no training text, no control characters."""

import functools
import re

from monitor.formatting import printable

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


@functools.cache
def _secrets() -> list[tuple[re.Pattern[str], str]]:
    table = [
        (r"-----BEGIN [A-Z ]*PRIVATE KEY.*", HIDDEN),
        # A password in a URL is often not escaped, and may hold `/`, `?` and `@`.
        (r"(?<=://)(?:[^/\s:\[]{0,200}:\S{1,500}|[^/\s]+)@", f"{HIDDEN}@"),
        (
            r"(?<![\w./:@-])([A-Za-z][\w.-]{0,60}:)(?!//)\S{1,200}"
            r"@(?!sha256:)(?=[A-Za-z][\w-]+(?:[.(/]\D|:\d+(?![\d.])|\(\d)|\d+\.\d+\.\d)",
            rf"\1{HIDDEN}@",
        ),
        (
            r"(?i)(://[^/\s]+/(?:api/)?(?:services|webhook\w*|hooks|workflows)/)[^\s'\"]+",
            rf"\1{HIDDEN}",
        ),
        (r"(://[^\s?'\"]{1,500}\?)[^\s'\"]+", rf"\1{HIDDEN}"),
        (r"(?i)\b(bearer|basic) +[\w.~+/=-]{8,}", rf"\1 {HIDDEN}"),
        (r"(?i)(\bcookie: )[^'\"]+", rf"\1{HIDDEN}"),
        (rf"(?i)({_SECRET_NAME}{_IS}){_VALUE}", rf"\1{HIDDEN}"),
        (rf"({_VARIABLE}=){_NO_SECRET}{_WORD}", rf"\1{HIDDEN}"),
        # "Missing key: ..." and "in the backward pass: ..." are sentences.
        (
            r"(?i)(?<!missing )(?<!unexpected )(?<!unknown )(?<!duplicate )(?<!ward )"
            rf"({_DOUBTFUL_NAME}{_IS})(?!\s){_NO_SECRET}{_VALUE}",
            rf"\1{HIDDEN}",
        ),
        (rf"(?i)(--[\w.-]{{0,40}}{_SECRET_NAME}{_NEXT_ARGUMENT}){_WORD}", rf"\1{HIDDEN}"),
        (
            rf"(?i)(--[\w.-]{{0,40}}{_DOUBTFUL_NAME}{_NEXT_ARGUMENT})(?!--){_NO_SECRET}{_WORD}",
            rf"\1{HIDDEN}",
        ),
        # A name and its value as a pair: `setdefault("HF_TOKEN", "...")`, `<password>...`.
        (
            rf"(?i)(\(['\"][\w-]{{0,40}}(?:{_SECRET_NAME}|[_-]{_DOUBTFUL_NAME})['\"], ?){_QUOTED}",
            rf"\1{HIDDEN}",
        ),
        (rf"(?i)(<[\w-]{{0,40}}(?:{_SECRET_NAME}|{_DOUBTFUL_NAME})>)[^<]+(?=</)", rf"\1{HIDDEN}"),
        # After a space alone, only what is quoted or is no plain word: "password for", "key 3".
        (
            r"(?i)((?:password|passphrase|secret(?:_access_key)?|(?:api|access)[ _-]?(?:key|token))"
            rf"(?: is| was| provided)?:? +)(?:{_QUOTED}|(?=[a-z]{{0,60}}[\d!#$%&*+@^])\S{{4,}})",
            rf"\1{HIDDEN}",
        ),
        # Commands and calls that take a secret under no such name.
        (
            rf"((?<![\w-])(?:-[a-zA-Z]{{0,5}}[uU]|--(?:proxy-)?user)(?:{_NEXT_ARGUMENT}|=)?)"
            rf"(?!\d+:\d+\b)(?=\\*['\"]?[\w.@\\$-]{{0,80}}:\S){_WORD}",
            rf"\1{HIDDEN}",
        ),
        (
            r"(\b(?:(?:sshpass|login|mysql\w*|mariadb|mongo\w*)\b[^|;&]{0,200}?[ '\"]-p"
            rf"|redis-cli\b[^|;&]{{0,200}}?[ '\"]-a)(?:{_NEXT_ARGUMENT})?){_WORD}",
            rf"\1{HIDDEN}",
        ),
        (
            rf"(\bwandb{_NEXT_ARGUMENT}['\"]?login(?: --\S+){{0,3}}{_NEXT_ARGUMENT})"
            r"(?![a-z]+\b|-)\S+",
            rf"\1{HIDDEN}",
        ),
        (rf"((?:login|Auth)\()(?:{_QUOTED},? ?)+", rf"\1{HIDDEN}"),
        (
            r"\b(?:hf_[A-Za-z0-9]{16,}|(?:sk|pk|rk|tml|glpat|xox[a-z]|xapp)-[\w-]{10,}"
            r"|(?:gh[pousr]|github_pat|wandb_v\d)_\w{16,}|A[KS]IA[A-Z0-9]{16}|AIza[\w-]{30,}"
            r"|eyJ[\w-]{8,}\.[\w.-]{8,}|[0-9a-f]{32,})",
            HIDDEN,
        ),
        # Any other long string of mixed case and digits is more likely a key than a word.
        (r"\b(?=[A-Za-z+]{0,60}\d)(?=\w{0,60}[a-z])(?=\w{0,60}[A-Z])[A-Za-z0-9+]{32,}=*", HIDDEN),
    ]
    return [(re.compile(pattern), replacement) for pattern, replacement in table]


def redact(text: str) -> str:
    """`text` on one line, without whatever looks like a password, a token or a signed URL."""
    text = printable(text[:_LONGEST])
    for pattern, replacement in _secrets():
        text = pattern.sub(replacement, text)
    return text


def _unquote(match: re.Match[str]) -> str:
    """Keys, paths and numbers may stand in quotes. Sentences may not."""
    quoted: str = match[0]
    prose = quoted.count(" ") >= 3 or "\\n" in quoted or sum(c > "\u2fff" for c in quoted) > 3
    return OMITTED if prose else quoted


def _without_text(line: str) -> str:
    named = rf"(?i)((?<![a-z]){_TEXT_NAME}['\"]?(?: ?[:=]|\]) ?)"
    line = re.sub(rf"{named}{_QUOTED}", rf"\1{OMITTED}", line)
    # Unquoted text has no end that can be told, so the rest of the line goes with it.
    line = re.sub(
        rf"{named}(?![\s:=]|[-+]?\.?\d[\d.e+-]*(?:[,;}}|]|$| [-|]| \S+ ?[:=])|\[text]).+",
        rf"\1{OMITTED}",
        line,
    )
    line = re.sub(r"<\|\w+\|>.*|<think>.*|\[INST].*", OMITTED, line)
    return re.sub(rf"(?<!\w){_QUOTED}", _unquote, line)


def excerpt(line: str, key: str = "") -> str:
    """A log line as an alert may show it. A long one is cut to its start and the part at `key`."""
    line = " ".join(_without_text(redact(line)).split())
    if len(line) <= EXCERPT_WIDTH:
        return line
    head = EXCERPT_WIDTH // 4
    at = line.find(key, head) if key and key not in line[: EXCERPT_WIDTH - head] else -1
    if at >= 0:
        line = f"{line[:head]} … {line[at:]}"
    return line if len(line) <= EXCERPT_WIDTH else f"{line[: EXCERPT_WIDTH - 1]}…"
