"""Making text from a log safe to send: no secrets, no training text, no control characters."""

import functools
import re

from monitor.formatting import printable

HIDDEN = "[redacted]"
OMITTED = "[text]"
EXCERPT_WIDTH = 240
#: Only this much of a line is looked at, which bounds the time that the patterns take.
_LONGEST = 20_000

_SECRET_NAME = (
    r"(?:secret|passw(?:or)?d|passphrase|pwd|credentials?|authorization|cookie|signature"
    r"|(?<![a-z])(?:sig|auth|dsn)|(?:api|access|private|account|secret|license|wandb)[_.-]?key"
    r"|(?<!per[_-])(?<!per )(?<!/)token|webhook(?:_url)?)"
)
_QUOTED = r"""(?:"(?:[^"\\]|\\.)*(?:"|$)|'(?:[^'\\]|\\.)*(?:'|$))"""
_TEXT_NAME = (
    r"(?:prompt|completion|response|answer|question|query|text|content|message|input|output"
    r"|generation|generated|sample|solution|instruction|target|prediction|ground_truth|reference)s?"
)


@functools.cache
def _secrets() -> list[tuple[re.Pattern[str], str]]:
    table = [
        (r"-----BEGIN [A-Z ]*PRIVATE KEY.*", HIDDEN),
        (r"(?<=://)[^/\s]+@", f"{HIDDEN}@"),
        (
            r"(?i)(://[^/\s]+/(?:api/)?(?:services|webhook\w*|hooks|workflows)/)[^\s'\"]+",
            rf"\1{HIDDEN}",
        ),
        (r"(://[^\s?'\"]{1,500}\?)[^\s'\"]+", rf"\1{HIDDEN}"),
        (r"(?i)\b(bearer|basic) +[\w.~+/=-]{8,}", rf"\1 {HIDDEN}"),
        (
            rf"(?i)({_SECRET_NAME}(?:[_-](?:key|id))?\\?['\"]?\s{{0,9}}[:=]\s{{0,9}})"
            rf"(?:{_QUOTED}|(?:(?:bearer|basic|token) )?[^\s,;}}]+)",
            rf"\1{HIDDEN}",
        ),
        (rf"(?i)(--[\w-]{{0,40}}{_SECRET_NAME}(?:['\"],)? +)\S+", rf"\1{HIDDEN}"),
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
