"""Today's daemon carries on from the state that a release left."""

import json
import shutil
import signal

import pytest

from tests.release import logs
from tests.support import job_files
from tests.support.receivers import Refusal, Webhook

SEEDS = {"told": 1, "owed": 2, "over": 3}


class Hook(Webhook):
    down = False

    def validate(self, request):
        if self.down:
            raise Refusal("down", 503)
        super().validate(request)

    def heard(self, run):
        alerts = [alert for alert in self.alerts() if alert["labels"]["run"] == f"{run}/train"]
        return [(alert["status"], alert["fingerprint"]) for alert in alerts]


def alerts_shown(daemon):
    return {
        name: [
            (each["id"], each["state"]) for each in run["incidents"] if each["severity"] != "info"
        ]
        for name, run in daemon.runs().items()
    }


def leave_state(daemon, hook, folder, stop):
    """One incident is open and delivered, one is over, and the message of a third is unsent."""
    for run, seed in SEEDS.items():
        logs.append(folder, run, logs.healthy(seed) + logs.collapse(seed) * (run != "owed"))
    daemon.start()
    daemon.wait(lambda: hook.heard("told") and hook.heard("over"))
    logs.append(folder, "over", logs.recovery(SEEDS["over"]))
    daemon.wait(lambda: len(hook.heard("over")) == 2)
    daemon.wait(lambda: daemon.metric("runvitals_outbox_pending") == 0)
    hook.down = True
    logs.append(folder, "owed", logs.collapse(SEEDS["owed"]))
    daemon.wait(lambda: len(hook.requests) > len(hook.accepted))
    shown = alerts_shown(daemon)
    daemon.stop(stop)
    return shown


def altered_copy(build, folder):
    """Code that works the same, and has another digest."""
    shutil.copytree(build.packages, folder, ignore=shutil.ignore_patterns("__pycache__"))
    for path in folder.rglob("*.py"):
        path.write_text(path.read_text() + "\n# Altered.\n")
    return str(folder)


def mark(folder):
    """Change a step in the middle of a log, which only a daemon that reads it again can see."""
    path = folder / "logs/told/train.log"
    lines = path.read_text().splitlines(keepends=True)
    lines[100] = lines[100].replace('"loss": 1.', '"loss": 0.')
    path.write_text("".join(lines))
    return json.loads(lines[100])["loss"]


@pytest.mark.parametrize(
    ("altered", "stop"),
    [(False, signal.SIGKILL), (True, signal.SIGTERM)],
    ids=["as it is, after a kill", "with another digest, after a stop"],
)
def test_an_upgrade_loses_nothing_and_repeats_nothing(release, today, tmp_path, altered, stop):
    # No state folder is named, so today's daemon must also find the release's default one.
    with Hook() as hook:
        arguments = tmp_path, "logs", "--webhook", hook.url
        with release.watch(*arguments) as daemon:
            shown = leave_state(daemon, hook, tmp_path, stop)
        ids = {run: shown[f"{run}/train"][0][0] for run in SEEDS}
        refused, delivered = hook.requests[-1], len(hook.accepted)
        assert not hook.heard("owed")

        hook.down, variables = False, {}
        if altered:
            variables["PYTHONPATH"] = altered_copy(today, tmp_path / "altered")
            marked = mark(tmp_path)
        with today.watch(*arguments, **variables) as daemon:
            daemon.start()
            daemon.wait(lambda: hook.heard("owed"))
            assert hook.accepted[delivered].headers["webhook-id"] == refused.headers["webhook-id"]
            daemon.wait(
                lambda: [daemon.records(f"{run}/train") for run in SEEDS] == [219, 219, 419]
            )
            assert alerts_shown(daemon) == shown
            if altered:
                (told,) = daemon.get("/api/v1/runs?name=told/train").json()["runs"]
                assert marked in dict(told["signals"]["loss"]["points"]).values()

            for run in ("told", "owed"):
                logs.append(tmp_path, run, logs.recovery(SEEDS[run]))
            daemon.wait(lambda: all(hook.heard(run)[-1][0] == "resolved" for run in SEEDS))
            assert daemon.stop() == 0  # It first sends whatever else it owes.

    for run, key in ids.items():
        assert hook.heard(run) == [("firing", key), ("resolved", key)], run
    endings = [alert["annotations"] for alert in hook.alerts() if alert["status"] == "resolved"]
    assert {each["end_reason"] for each in endings} == {"recovered"}
    assert [path.name for path in tmp_path.glob("state/**/state.db.damaged*")] == []


def test_files_that_were_runs_of_their_own_open_as_one(release, today, tmp_path):
    def write(**options):
        for name in ("train.log", "history.csv"):
            text = job_files.content(name, **options)
            with (tmp_path / "logs/job" / name).open("ab") as file:
                file.write(text.removeprefix(b"step,loss\n") if file.tell() else text)

    def words(hook):
        heard = {}
        for alert in hook.alerts():
            heard.setdefault(alert["fingerprint"], []).append(alert["status"])
        return heard

    (tmp_path / "logs/job").mkdir(parents=True)
    write(last=60, nan_from=50)
    with Hook() as hook:
        arguments = tmp_path, "logs", "--webhook", hook.url
        with release.watch(*arguments) as daemon:
            daemon.start().wait(lambda: len(words(hook)) == 2)
            assert daemon.runs().keys() == {"job/train", "job/history"}
            daemon.stop()
        sent = words(hook).keys()

        with today.watch(*arguments) as daemon:
            daemon.start().wait(lambda: daemon.runs().keys() == {"job/train"})
            daemon.wait(lambda: daemon.records("job/train") == 60)
            daemon.wait(lambda: sorted(map(len, words(hook).values())) == [1, 2])
            (firing,) = (key for key, statuses in words(hook).items() if statuses == ["firing"])
            assert alerts_shown(daemon) == {"job/train": [(firing, "active")]}
            write(first=61, last=160)
            daemon.wait(lambda: len(words(hook)[firing]) == 2)
            assert daemon.stop() == 0

    assert words(hook) == {key: ["firing", "resolved"] for key in sent}
