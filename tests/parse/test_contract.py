"""What holds for every format."""

import functools
import itertools
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from monitor.core import snapshot
from monitor.parse import Reader
from tests.parse.files import FILES
from tests.parse.samples import GENERIC, NAMED, TABLES
from tests.support.logs import PARSER_CONFIG, read, same, write

SHARED = {"vocabulary": PARSER_CONFIG}
TEXTS = {name: ("", step) for name, step in (NAMED | GENERIC).items()} | TABLES
EVERY = {
    f"{name} text": functools.partial(
        lambda head, step, steps: write(step, head, steps=steps), *log
    )
    for name, log in TEXTS.items()
} | FILES
JUNK = [
    b"",
    b"UserWarning: 3 workers are more than the 2 cores of this machine",
    b"node7:411:502 [0] NCCL INFO Channel 00/02 : 0 1 2 3",
    b"\xff\xfe\x01 \x1b[2K} ] ' \"",
    b"{{{{ [[[[ 1e999 -- 12:61:00",
    b"wandb: Synced 5 files in 2.1s",
]


def saved(reader):
    return snapshot.dump(reader, SHARED)


@pytest.mark.parametrize("name", EVERY)
def test_bytes_one_by_one_give_the_same(name):
    log = EVERY[name](4)
    assert same(read(*(log[at : at + 1] for at in range(len(log)))).items, read(log).items)


@settings(max_examples=200)
@given(st.sampled_from(list(EVERY)), st.lists(st.floats(0, 1), max_size=12))
def test_how_the_bytes_are_cut_changes_nothing(name, shares):
    log = EVERY[name](25)
    cuts = [0, *sorted(int(share * len(log)) for share in shares), len(log)]
    assert same(read(*(log[a:b] for a, b in itertools.pairwise(cuts))).items, read(log).items)


@pytest.mark.parametrize("name", [name for name in EVERY if "gzip" not in name])
def test_a_snapshot_carries_on_as_if_nothing_had_happened(name):
    log, reader, items = EVERY[name](25), Reader(PARSER_CONFIG), []
    size = len(log) // 5 + 1
    for start in range(0, len(log), size):
        items += reader.feed("log", log[start : start + size])
        reader = snapshot.load(saved(reader), SHARED)
    assert same(items + reader.close_all(), read(log).items)


@pytest.mark.parametrize("name", TEXTS)
def test_a_snapshot_keeps_the_entries_that_may_be_of_a_restart(name):
    log, reader = EVERY[f"{name} text"](25), Reader(PARSER_CONFIG)
    again = write(TEXTS[name][1], steps=3)
    items = reader.feed("log", log + again)
    items += snapshot.load(saved(reader), SHARED).close_all()
    assert same(items, read(log + again).items)


@pytest.mark.parametrize("name", TEXTS)
def test_junk_between_steps_changes_no_value(name):
    head, step = TEXTS[name]
    chance, pieces = random.Random(0), write(step + "\n\0", head).split(b"\0\n")
    mixed = b"".join(piece + chance.choice(JUNK) + b"\n" for piece in pieces)
    assert read(mixed).values == read(*pieces).values


@pytest.mark.parametrize("name", [name for name in EVERY if name != "json-columns"])
def test_memory_does_not_grow_with_the_log(name, monkeypatch):
    # Lower limits on the checksums of entries, so that a short log reaches them.
    monkeypatch.setattr("monitor.parse.rewrites._LATEST_ENTRIES", 64)
    monkeypatch.setattr("monitor.parse.rewrites._MOST_ENTRY_MARKS", 64)

    def size(steps):
        reader = Reader(PARSER_CONFIG)
        reader.feed("log", EVERY[name](steps)[:-5])
        return len(saved(reader))

    assert size(200 + 9 * 64) < 1.1 * size(200)


@settings(max_examples=300)
@given(
    st.sampled_from(list(EVERY)),
    st.lists(st.tuples(st.floats(0, 1), st.integers(0, 9), st.binary(max_size=4)), max_size=6),
)
def test_damage_never_raises_and_is_read_alike_in_pieces(name, changes):
    log = bytearray(EVERY[name](6))
    for share, length, replacement in changes:
        at = int(share * len(log))
        log[at : at + length] = replacement
    pieces = [bytes(log[at : at + 37]) for at in range(0, len(log), 37)]
    whole, cut = read(bytes(log)), read(*pieces)
    assert "gzip" in name or same(whole.items, cut.items)
