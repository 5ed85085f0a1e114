"""Under a cap on memory and processor time, awful input gets an answer and spoils nothing else."""

import random
import resource

import pytest

from tests.support.runs import FATAL, HEALTHY
from tests.support.tailing import append

CAPS = {resource.RLIMIT_DATA: 700 << 20, resource.RLIMIT_CPU: 60, resource.RLIMIT_NOFILE: 256}


@pytest.fixture
def capped(watch, hook, tmp_path):
    """Starts a daemon on `bad`, beside a good run that must still be heard afterwards."""
    (tmp_path / "bad").mkdir()
    append(tmp_path / "good.log", b"".join(HEALTHY[:50]))
    daemon = watch("bad", "good.log", "named.log").start()
    for kind, limit in CAPS.items():
        resource.prlimit(daemon.process.pid, kind, (limit, limit))
    yield daemon
    append(tmp_path / "good.log", FATAL)
    daemon.wait(lambda: [alert["labels"]["run"] for alert in hook.alerts()] == ["good"])
    assert daemon.mebibytes(peak=True) < 300
    assert "Traceback" not in daemon.output


def test_a_line_of_a_gigabyte_is_skipped_and_the_rest_is_read(capped, tmp_path):
    path = tmp_path / "bad/long.log"
    with path.open("wb") as file:
        file.writelines([*HEALTHY[:50], *[b"x" * (1 << 20)] * 1024, b"\n", *HEALTHY[50:60]])
    try:
        capped.wait(lambda: capped.records("long") == 60)
    finally:
        path.unlink()
    capped.wait(lambda: "long.log: skipped: line longer than 1 MiB" in capped.output)


def test_random_bytes_are_called_binary(capped, tmp_path):
    noise = random.Random(0).randbytes(20 << 20)
    for name in ("bad/stray.log", "named.log"):
        (tmp_path / "noise").write_bytes(noise)
        (tmp_path / "noise").rename(tmp_path / name)
    capped.wait(lambda: "named.log: skipped: binary data that is no log format" in capped.output)
    capped.wait(lambda: capped.runs()["named"]["lag_bytes"] == 0)
    assert capped.runs().keys() == {"good", "named"}


def test_ten_thousand_files_meet_the_limit_on_runs(capped, tmp_path):
    (tmp_path / "many").mkdir()
    for number in range(10_000):
        (tmp_path / f"many/{number}.log").write_bytes(b"".join(HEALTHY[:2]))
    (tmp_path / "many").rename(tmp_path / "bad/many")
    capped.wait(lambda: "bad: 8,000 matching files are not watched" in capped.output)
    capped.wait(lambda: "too many runs to describe" in capped.output)
    assert capped.metric("runvitals_runs", status="running") == 2001
    assert capped.output.count("\n") < 250
