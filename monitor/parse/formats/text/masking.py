"""Splits a block of lines into masked lines and their numbers, all at once.

A masked line has `#` for each number. A log has few different ones, so what each means is
worked out once, and reading a line is then a look-up and a few conversions.
"""

import re

import numpy as np

_MARGIN = b"\n" * 4
_MARK, _SPACE = map(np.uint8, b"# ")
#: Below this many bytes, as when a live log gains one step, NumPy costs more than it saves.
_FEW = 2048
#: The same numbers as `_split_many` finds. A plain set comes first, so the search can skip.
_NUMBER = re.compile(
    rb"([-+.\d](?:(?<=\d)|(?<=\.)(?=\d)|(?<=[-+])(?<![\da-zA-Z].)(?=\.?\d))"
    rb"(?:\d++"
    rb"|\.(?:(?=\d)|(?<=\d\.))"
    rb"|[eE](?:(?<=\d.)|(?<=\d\..))(?:(?=\d)|[-+](?=\.?\d))"
    rb"|[-+](?<![\da-zA-Z].)(?=\.?\d)"
    rb"|[,_](?<=\d.)(?=\d{3}(?!\d))"
    rb")*+)"
)


#: The masked lines, and the numbers of all of them in order.
Block = tuple[list[bytes], list[bytes]]


def split(lines: bytes) -> Block:
    """`lines` ends with a newline."""
    return _split_few(lines) if len(lines) < _FEW else _split_many(lines)


def _split_few(lines: bytes) -> Block:
    parts = _NUMBER.split(lines.replace(b"#", b"~"))
    return b"#".join(parts[::2])[:-1].split(b"\n"), parts[1::2]


def _split_many(lines: bytes) -> Block:
    data = _MARGIN + lines + _MARGIN
    byte = np.frombuffer(data, np.uint8)
    digit = byte - np.uint8(ord("0")) < 10
    lower = byte | np.uint8(0x20)
    number = digit.copy()
    number[1:-1] |= (byte[1:-1] == ord(".")) & (digit[:-2] | digit[2:])

    signed = ((byte[1:-1] == ord("-")) | (byte[1:-1] == ord("+"))) & number[2:]
    exponent = (lower[1:-2] == ord("e")) & number[:-3] & (digit[2:-1] | signed[1:])
    in_word = digit | (lower - np.uint8(ord("a")) < 26)
    in_word[1:-2] &= ~exponent
    number[1:-2] |= exponent
    number[1:-1] |= signed & ~in_word[:-2]  # The dashes of a date are no signs.
    group = digit[:-5] & digit[2:-3] & digit[3:-2] & digit[4:-1] & ~digit[5:]
    number[1:-4] |= ((byte[1:-4] == ord(",")) | (byte[1:-4] == ord("_"))) & group

    # Of each number, the first byte becomes the mark and the others go.
    inner = number.copy()
    inner[1:] &= number[:-1]
    marked = np.frombuffer(data.replace(b"#", b"~"), np.uint8) * ~number + _MARK * number
    masked_lines = marked[~inner].tobytes()[len(_MARGIN) : -len(_MARGIN) - 1].split(b"\n")
    return masked_lines, (byte * number + _SPACE * ~number).tobytes().split()


def to_float(token: bytes, is_count: bool = True) -> float | None:
    """The value of a number that `split` found, or None for one like `1.2.3`."""
    try:
        return float(token)
    except ValueError:
        whole, _, rest = token.partition(b",")
        if b"." in whole:  # A list without spaces.
            token = whole
        elif whole.lstrip(b"+-").startswith(b"0") or not (is_count or rest.strip(b"0123456789")):
            # A decimal comma.
            token = whole + b"." + rest
        try:
            return float(token.replace(b",", b"").rstrip(b"."))
        except ValueError:
            return None
