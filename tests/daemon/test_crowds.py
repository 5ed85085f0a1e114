"""No heavy file, data set or crowd of old runs keeps a live run from being heard."""

import gzip
import random

import pytest

from monitor.daemon.runs.reading import poll
from monitor.parse.decode.encodings import GzipCutter
from monitor.sources import data_files
from monitor.sources.pattern import PathPattern
from monitor.sources.search import LogSearch
from tests.support.runs import COLLAPSE, FATAL, HEALTHY


@pytest.mark.parametrize("members", [1, 200])
def test_gzip_is_cut_into_pieces_that_inflate_to_little(members):
    packed = gzip.compress(b"loss 0.5\n" * (1_000_000 // members)) * members
    pieces = list(GzipCutter().cut(packed))
    assert b"".join(pieces) == packed
    assert max(map(len, pieces)) < len(packed) / 30


@pytest.mark.parametrize("start", [b"text", b"\x1f\x8b\x08"])
def test_what_is_no_sound_gzip_is_not_cut(start):
    data = start + random.Random(0).randbytes(10_000)
    assert list(GzipCutter().cut(data)) == [data]


def test_a_poll_reads_little_of_a_gzip_and_the_polls_read_it_all(harness):
    text = b"".join(step + b"waiting for the data loader\n" * 300 for step in HEALTHY[:100])
    harness.start().write("a.log.gz", gzip.compress(text + FATAL))
    harness._ahead += 31
    harness.intake.searching.run_cycle()
    [run] = harness.fleet.runs.values()
    poll(run, False)
    assert 0 < run.report().records < 40
    assert run.report().lag_bytes
    assert harness.cycle().sent() == [("a", "crash", "firing")]
    assert (run.report().records, run.report().lag_bytes) == (100, 0)


def test_logs_are_found_among_captions_newest_first(harness, monkeypatch):
    monkeypatch.setattr(data_files, "MANY_FILES", 10)
    for number in range(30):
        harness.write(f"{number}.txt", b"a photo of 2 cats\n", age=100)
    harness.write("old.txt", *HEALTHY[:5], age=200)
    harness.write("new.txt", *HEALTHY[:5])
    harness.write("empty.log")
    search = LogSearch(PathPattern("logs"), most_new=20)
    first = search.run()
    assert sorted(first.files) == ["logs/empty.log", "logs/new.txt"]
    assert first.passed_over["logs/old.txt"] == data_files.NOT_YET
    second = search.run()
    assert "logs/old.txt" in second.files
    assert list(second.passed_over.values()) == [data_files.NO_VALUES] * 30
    harness.write("7.txt", *HEALTHY[:5])
    assert "logs/7.txt" in search.run().files


@pytest.mark.parametrize("comes", ["before the stalls", "after them"])
def test_stalled_runs_make_room_for_a_new_one(harness, comes):
    harness.configure(max_runs_per_path=2)
    harness.start()
    for name in "ab":
        harness.write(f"{name}.log", *HEALTHY[:20])
        harness.cycle()
    if comes == "after them":
        harness.cycle(7200)
    harness.write("new.log", *HEALTHY[:20], FATAL)
    if comes == "before the stalls":
        assert harness.cycle().runs().keys() == {"a", "b"}
        harness.cycle(3500)
    assert ("new", "crash", "firing") in harness.cycle().cycle().sent()
    assert harness.cycle().runs().keys() == {"b", "new"}


def test_a_run_that_there_was_no_time_to_save_misses_nothing_that_happens_next(harness):
    harness.write("a.log", *COLLAPSE[:50])
    harness.start().kill()
    harness.write("a.log", *COLLAPSE[50:])
    statuses = [status for _, kind, status in harness.start().sent() if kind == "reward_collapse"]
    assert (statuses[0], statuses[-1]) == ("firing", "resolved")
