"""State that is old, newer, damaged, out of room, or has nowhere to go."""

import errno
import re
import resource
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from monitor.daemon.loaded_config import LoadedConfig, WatchOptions
from monitor.daemon.storage import state
from monitor.daemon.storage.startup import open_state
from monitor.errors import UserError
from tests.support.runs import FATAL, HEALTHY
from tests.support.tailing import age, append

CRASH = ("a", "crash", "firing")
VERSION_1 = Path(__file__).with_name("state_v1.sql").read_text()


def sql(script):
    Path("state").mkdir(exist_ok=True)
    with closing(sqlite3.connect("state/state.db")) as db:
        db.executescript(script)


def test_state_of_version_1_is_carried_on(harness, hook, caplog):
    def lines(first, last):
        return b"".join(b"step %d loss 2.%d\n" % (n, 99 - n) for n in range(first, last))

    sql(VERSION_1.replace("{folder}", str(harness.folder)))
    sql("UPDATE outbox_messages SET data = json_set(data, '$.notices[0].at', strftime('%s') + 0)")
    sql("UPDATE runs SET record = json_set(record, '$.written_at', strftime('%s') + 0)")
    harness.configure(instance="node7")
    harness.write("a.log", lines(1, 21), FATAL)
    assert harness.start().sent() == [CRASH]
    assert hook.accepted[0].headers["webhook-id"] == re.search(r"msg_\w+", VERSION_1)[0]
    harness.write("a.log", lines(21, 31))
    assert harness.cycle().sent() == [CRASH, ("a", "crash", "resolved")]
    assert all(alert["fingerprint"] in VERSION_1 for alert in hook.alerts())
    assert harness.runs()["a"].records == 30
    assert "starting afresh" not in caplog.text


def test_a_migration_is_made_whole_or_not_at_all(harness, monkeypatch):
    harness.write("a.log", *HEALTHY[:9])
    harness.start().save().kill()
    known, latest = state.MIGRATIONS, max(state.MIGRATIONS)
    step = {latest + 1: lambda db: db.execute("UPDATE runs SET name = name || '!'")}
    fails = {latest + 2: lambda db: db.execute("SELECT json('{' || name) FROM runs")}
    monkeypatch.setattr(state, "MIGRATIONS", known | step | fails)
    with closing(state.StateStore(Path("state"))) as failed:
        assert "malformed JSON" in failed.problem
    monkeypatch.setattr(state, "MIGRATIONS", known | step)
    for _ in range(2):
        with closing(state.StateStore(Path("state"))) as migrated:
            assert [row.name for row in migrated.rows()] == ["a!"]


def test_newer_state_is_refused_and_not_touched(harness):
    sql("CREATE TABLE later (x); PRAGMA user_version = 999")
    before = Path("state/state.db").read_bytes()
    with pytest.raises(UserError, match=r"written by a newer runvitals \(state version 999"):
        harness.start()
    assert Path("state/state.db").read_bytes() == before


@pytest.mark.parametrize(
    "damage",
    [
        lambda path: path.write_bytes(b"not a database" * 999),
        lambda path: path.write_bytes(path.read_bytes()[:5000]),
        lambda path: path.write_bytes(path.read_bytes()[:4096].ljust(path.stat().st_size, b"\x07")),
        lambda path: sql("UPDATE runs SET record = '{'"),
        lambda path: sql("UPDATE runs SET record = '[]'"),
        lambda path: sql("UPDATE outbox_messages SET data = '{}'"),
        lambda path: sql("DROP TABLE runs"),
        lambda path: sql("UPDATE runs SET record = '{}'; PRAGMA user_version = 9"),
    ],
)
def test_damaged_state_is_set_aside_and_the_watch_goes_on(harness, caplog, damage):
    harness.write("a.log", *HEALTHY[:9], FATAL)
    harness.start().kill()
    damage(Path("state/state.db"))
    damaged = Path("state/state.db").read_bytes()
    assert harness.start().sent() == harness.start().sent() == [CRASH]
    (kept,) = Path("state").glob("state.db.damaged-*[0-9]")
    assert kept.read_bytes() == damaged
    assert caplog.text.count(f"starting afresh, and keeping it as {harness.folder / kept}") == 1


@pytest.mark.parametrize(
    "error", [OSError(errno.ENOSPC, "disk is full"), sqlite3.OperationalError("disk is full")]
)
def test_damaged_state_on_a_full_disk_stops_no_alert(harness, monkeypatch, error):
    def connect(path, usual=state._connect):
        if path != ":memory:" and not Path(path).stat().st_size:
            raise error
        return usual(path)

    harness.write("a.log", *HEALTHY[:9], FATAL)
    harness.start().kill()
    sql("UPDATE runs SET record = '['")
    monkeypatch.setattr(state, "_connect", connect)
    assert harness.start().sent() == [CRASH]
    assert "disk is full; it is kept in memory" in harness.store.problem


def test_a_full_disk_stops_no_alert(watch, hook, tmp_path):
    daemon = watch("a.log").start()
    usual = resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (4000, usual[1]))
    append(tmp_path / "a.log", b"".join(HEALTHY[:50]) + FATAL)
    daemon.wait(lambda: hook.accepted and "alerts are still sent" in daemon.output)
    daemon.wait(lambda: "cannot keep the history" in daemon.output)
    assert daemon.metric("runvitals_problems", area="state") == 2
    resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, usual)
    daemon.wait(lambda: "the state is being saved again" in daemon.output)
    daemon.stop()
    daemon.start().wait(lambda: daemon.records("a") == 50)
    assert (daemon.stop(), len(hook.requests)) == (0, 1)


def test_a_write_that_fails_repeats_no_message(harness, hook):
    receiver = {"type": "webhook", "url": hook.url, "send_finished": True}
    harness.configure(receivers=[receiver])
    harness.start().write("a.log", *HEALTHY[:50], b"Training finished\n")
    harness.cycle()
    sql("CREATE TRIGGER full BEFORE INSERT ON outbox_messages BEGIN SELECT RAISE(FAIL, ''); END")
    harness.write("b.log", *HEALTHY[:50], b"Training finished\n")
    assert [run for run, kind, _ in harness.cycle().cycle().sent() if kind == "finished"] == [
        "a",
        "b",
    ]


def test_a_given_folder_must_be_usable_and_the_default_need_not(harness, monkeypatch, caplog):
    blocked = harness.write("a.log", FATAL)
    harness.configure(state_dir=f"{blocked}/state")
    with pytest.raises(UserError, match=r"cannot keep state in .*: Not a directory"):
        harness.start()
    harness.configure(state_dir=None)
    monkeypatch.setenv("XDG_STATE_HOME", str(blocked))
    assert harness.start().sent() == [CRASH]
    assert "nothing survives a restart" in caplog.text


def test_the_default_folder_is_keyed_by_host_and_paths(harness, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(harness.folder / "home"))

    def folder(*paths, instance="node7"):
        harness.configure(state_dir=None, instance=instance)
        return harness.start(*paths).store.folder

    assert folder("a", "b") == folder("./b", "a/")
    assert len({folder("a"), folder("b"), folder("a", instance="node8")}) == 3
    assert (
        folder("/data/logs") == harness.folder / "home/runvitals/node7-ca236dccfb29"
    )  # As released.
    monkeypatch.setenv("STATE_DIRECTORY", str(harness.folder / "unit"))
    assert folder("a").parent == harness.folder / "unit"


def test_piped_jobs_do_not_share_a_default_folder(harness, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(harness.folder / "home"))
    harness.configure(state_dir=None)

    def opened(name):
        return open_state(
            LoadedConfig(WatchOptions(paths=["-"], config=Path("config.yaml"), name=name))
        )[0]

    with closing(opened("a")) as first, closing(opened("a")) as twin:
        assert first.folder != twin.folder
    with closing(opened("a")) as again, closing(opened("b")) as other:
        assert again.folder == first.folder
        assert other.folder not in (first.folder, twin.folder)


def test_only_default_folders_that_are_long_disused_are_swept(tmp_path):
    kinds = ("disused", "recent", "running", "evidence")
    folders = {kind: tmp_path / f"{kind}-0123456789ab" for kind in kinds} | {
        "own": tmp_path / "own"
    }
    stores = {kind: state.StateStore(folder) for kind, folder in folders.items()}
    (folders["evidence"] / "state.db.damaged-1").touch()
    for kind, folder in folders.items():
        for file in folder.iterdir():
            age(file, 86400 * (20 if kind == "recent" else 40))
        if kind != "running":
            stores[kind].close()
    state.sweep(tmp_path)
    stores["running"].close()
    assert [kind for kind, folder in folders.items() if not folder.exists()] == ["disused"]
