"""Links of other users. Every file is made up, and lies in a temporary folder."""

import contextlib
import os
import sqlite3
import struct
import subprocess
import tempfile
from pathlib import Path

import pytest

from monitor.sources import links
from monitor.sources.follower import Follower
from monitor.sources.handle import FileHandle
from monitor.sources.position import Position
from monitor.sources.trackers.mlflow_database import Database
from monitor.sources.trackers.mlflow_files import FileRun

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="only root can give files away")
USER, OTHER = 54321, 54322
REFUSED = f"Refused: a link of user {USER} leads to what they may not read"


@pytest.fixture
def top():
    """Unlike `tmp_path`, it is open to all users."""
    with tempfile.TemporaryDirectory() as name:
        top = Path(name).resolve()
        top.chmod(0o755)
        for folder, owner, mode in [
            ("logs", USER, 0o755),
            ("scratch", OTHER, 0o755),
            ("private", OTHER, 0o700),
        ]:
            (top / folder).mkdir()
            give(top / folder, owner, mode)
        yield top


def give(path, owner, mode):
    os.chown(path, owner, owner)
    path.chmod(mode)
    return path


def log(path, owner=OTHER, mode=0o644):
    path.write_text("".join(f"step {n} loss 1.{n} {path.name}\n" for n in range(1, 30)))
    return give(path, owner, mode)


def link(path, target, owner=USER):
    path.unlink(missing_ok=True)
    path.symlink_to(target)
    os.lchown(path, owner, owner)
    return path


def verdict(path):
    try:
        FileHandle(str(path))
    except OSError as error:
        return error.strerror
    return "read"


@pytest.mark.parametrize(
    ("folder", "owner", "mode", "maker", "expected"),
    [
        ("scratch", USER, 0o600, USER, "read"),
        ("scratch", OTHER, 0o644, USER, "read"),
        ("private", OTHER, 0o600, 0, "read"),  # As in /var/log/containers.
        ("scratch", OTHER, 0o640, USER, REFUSED),
        ("scratch", 0, 0o600, USER, REFUSED),
        ("private", OTHER, 0o644, USER, REFUSED),
    ],
)
def test_symbolic_links_in_any_part_of_the_path(top, folder, owner, mode, maker, expected):
    target = log(top / folder / "train.log", owner, mode)
    assert verdict(link(top / "logs/a.log", target, maker)) == expected
    assert verdict(link(top / "logs/latest", f"../{folder}", maker) / "train.log") == expected
    assert verdict(link(top / "named.log", "logs/a.log", 0)) == expected
    assert verdict(link(top / "logs/b.log", link(top / "c.log", target, 0), maker)) == expected
    assert verdict(target) == "read"


def test_a_group_or_an_access_list_may_grant_the_right(top):
    target = log(top / "scratch/train.log", mode=0o640)
    path = link(top / "logs/a.log", target)
    os.chown(target, OTHER, USER)
    assert verdict(path) == "read"
    for bits, expected in [(0, REFUSED), (4, "read")]:
        entries = [(1, 6, -1), (2, bits, USER), (4, 4, -1), (16, 4, -1), (32, 0, -1)]
        data = struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *each) for each in entries)
        try:
            os.setxattr(target, "system.posix_acl_access", data)
        except OSError:
            pytest.skip("this file system has no access lists")
        assert verdict(path) == expected


def test_hard_links(top):
    target = log(top / "scratch/train.log", mode=0o600)
    os.link(target, top / "logs/a.log")
    assert f"hard link that user {USER} could have made" in verdict(top / "logs/a.log")
    assert verdict(target) == "read"
    give(top / "logs", 0, 0o1777)
    assert "hard link that any user" in verdict(top / "logs/a.log")
    target.chmod(0o644)
    assert verdict(top / "logs/a.log") == "read"


def test_only_we_may_name_a_descriptor(top):
    with log(top / "scratch/train.log").open() as file:
        assert verdict(f"/dev/fd/{file.fileno()}") == "read"
        assert "into /proc" in verdict(link(top / "logs/a.log", f"/dev/fd/{file.fileno()}"))


def test_a_link_that_is_replaced_between_opening_and_checking(top, monkeypatch):
    path, resolve = link(top / "logs/a.log", log(top / "private/train.log")), links.resolve

    def late(*arguments):
        log(top / "logs/own", USER).replace(path)
        return resolve(*arguments)

    monkeypatch.setattr(links, "resolve", late)
    assert verdict(path) == "It was replaced while it was being opened"


@pytest.mark.parametrize("linked", ["copy", "log"])
def test_rotated_copies(top, linked, caplog):
    path = log(top / "logs/train.log", USER)
    follower = Follower(str(path), Position())
    assert follower.poll().data
    private = log(top / "private/train.log.1")
    os.utime(private, (path.stat().st_mtime + 1,) * 2)
    path.unlink()
    if linked == "copy":
        link(top / "logs/train.log.1", private)
    else:
        link(path, top / "private/train.log")
    assert [follower.poll() for _ in range(3)] == [None] * 3
    assert REFUSED in caplog.text


def store(path, owner):
    with contextlib.closing(sqlite3.connect(path)) as database:
        database.execute("CREATE TABLE runs (name)")
    return give(path, owner, 0o600)


def test_trackers_stores(top, monkeypatch):
    run = top / "logs" / ("a" * 32)
    (run / "metrics").mkdir(parents=True)
    (run / "meta.yaml").write_text("status: 1\n")
    link(run / "metrics/loss", log(top / "private/loss"))
    with pytest.raises(OSError, match=REFUSED):
        FileRun(str(run / "meta.yaml")).read("")

    private, own = store(top / "private/mlflow.db", OTHER), store(top / "logs/own.db", USER)
    path, connect = link(top / "logs/mlflow.db", private), sqlite3.connect
    with pytest.raises(OSError, match=REFUSED):
        Database(str(path)).query("SELECT * FROM runs")
    assert Database(str(link(path, own))).query("SELECT * FROM runs") == []

    def late(*arguments, **options):
        link(path, private)
        return connect(*arguments, **options)

    monkeypatch.setattr(sqlite3, "connect", late)
    with pytest.raises(OSError, match=r"Refused|replaced"):
        Database(str(path)).query("SELECT * FROM runs")


def test_scan_names_the_refusal_and_nothing_that_is_private(top, runvitals):
    log(top / "logs/own.log", USER)
    link(top / "logs/a.log", log(top / "private/unlisted.log"))
    link(top / "logs/folder", top / "private")
    done = subprocess.run([runvitals, "scan", "logs"], cwd=top, capture_output=True, text=True)
    shown = " ".join((done.stdout + done.stderr).split())
    assert f"logs/a.log: {REFUSED}" in shown
    assert f"logs/folder: {REFUSED}" in shown
    assert "own" in shown
    assert "unlisted" not in shown
