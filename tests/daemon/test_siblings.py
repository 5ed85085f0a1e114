"""The runs of a sweep, under `watch`."""

import numpy as np

from monitor.daemon.sibling_watcher import SiblingWatcher
from tests.support.sweeps import lines, rewards
from tests.support.tailing import append

LOGS = {f"{seed}.log": lines(reward=rewards(seed, count=600)) for seed in range(3)}
LOGS["late.log"] = lines(reward=np.append(rewards(9, top=0.3), rewards(9, count=600)[300:]))


def test_a_note_opens_outlives_a_restart_and_ends_when_the_run_catches_up(harness):
    def notes():
        SiblingWatcher(harness.cycle().fleet).compare()
        runs = harness.runs().items()
        return [(name, it.id, it.end_reason) for name, run in runs for it in run.incidents]

    harness.start()
    for name, log in LOGS.items():
        harness.write(name, *log[:300])
    ((name, known, ended),) = notes()
    assert (name, ended) == ("late", None)
    harness.save().start()
    assert notes() == [("late", known, None)]
    for name, log in LOGS.items():
        harness.write(name, *log[300:])
    assert notes() == [("late", known, "recovered")]
    assert harness.sent() == []


def test_the_installed_daemon_compares_runs_as_they_grow(watch, tmp_path):
    def notes():
        runs = daemon.runs().items()
        return [(name, it["kind"], it["state"]) for name, run in runs for it in run["incidents"]]

    (tmp_path / "logs").mkdir()
    daemon = watch("logs").start()
    for part, state in ((slice(300), "active"), (slice(300, None), "ended")):
        for name, log in LOGS.items():
            append(tmp_path / "logs" / name, b"".join(log[part]))
        daemon.wait(lambda state=state: notes() == [("late", "behind_siblings", state)])
    assert "sibling runs" in daemon.output
    assert daemon.get("/sweep?name=late").text.count("<tr id=") == 4
