"""What cannot be judged says so at once, and the same on the pages and in the terminal."""

import json
import random
import subprocess
from dataclasses import replace

import pytest

from monitor.reports.input_problems import live_problem
from monitor.serve.health import run_health
from monitor.sources.chunk import GONE
from tests.serve.reports import report
from tests.support.daemon import Watch

STEPS = "".join(f"step {n} loss {2 + 9 / n:.3f}\n" for n in range(1, 40))
PATHS = ("logs", "noise.log", "typo.log")
#: By run: its health, what stands for its status, and a piece of its advice.
EXPECTED = {
    "empty": ("no data", "empty", "writes to this file"),
    "noise": ("no data", "unknown format", "console log"),
    "prose": ("no data", "no steps", "scan --explain"),
    "typo.log": ("no data", "not found", "Check the path"),
    "moods": ("no signal", "running", "signals: {loss: KEY}"),
    "good": ("ok", "running", ""),
}


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "logs").mkdir()
    (tmp_path / "logs/good.log").write_text(STEPS)
    (tmp_path / "logs/moods.log").write_text(STEPS.replace("loss", "lr 0.1 mood"))
    (tmp_path / "logs/prose.log").write_text("Loading the data.\n")
    (tmp_path / "logs/empty.log").touch()
    (tmp_path / "noise.log").write_bytes(random.Random(0).randbytes(50_000))
    return tmp_path


def rows(page):
    cells = "[...e.cells].map(cell => cell.innerText.replace('no ending logged', 'running'))"
    return {
        name.split()[0]: (health, state, name)
        for health, name, state, *_ in page.each("tbody tr", cells)
    }


def check(page, printed):
    shown, printed = rows(page), " ".join(printed.split())
    assert list(shown) == list(EXPECTED)
    for name, (health, state, advice) in EXPECTED.items():
        assert shown[name][:2] == (health, state)
        assert advice in shown[name][2]
        assert advice in printed
    assert "mood" in shown["moods"][2].partition("Its keys")[2]
    assert page.each("main > .notice") == []  # Nothing is said twice.


def test_in_a_report_and_under_scan(page, runvitals, folder):
    command = [runvitals, "scan", *PATHS, "--html", "report.html"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    page.open((folder / "report.html").as_uri())
    check(page, done.stdout)
    assert "Not judged: 1 with no signal, 4 with no data." in done.stdout


def test_in_the_list_and_under_status_until_it_is_mended(page, runvitals, folder):
    def status(*arguments):
        command = [runvitals, "status", "--state-dir", daemon.state, *arguments]
        return subprocess.check_output(command, text=True)

    def states():
        page.refresh()
        return {name: row[:2] for name, row in rows(page).items()}

    with Watch(runvitals, folder, *PATHS).start() as daemon:
        page.open(daemon.url)
        daemon.wait(lambda: states() == {name: row[:2] for name, row in EXPECTED.items()})
        printed = status()
        check(page, printed)
        assert "6 runs: 4 with no data, 1 with no signal, 1 ok." in printed
        assert printed.count("running") == 2
        page.open(f"{daemon.url}/run?name=typo.log")
        assert "running" not in page.each("main")[0]
        assert "Check the path" in page.each(".problem")[0]
        assert "typo.log" not in daemon.get("/run?name=good").text

        data = json.loads(status("--json"))
        assert {run["status"] for run in data["runs"]} == {"running"}
        assert [run["run"] for run in data["unread"]] == ["typo.log"]

        for name in ("typo.log", "logs/empty.log"):
            (folder / name).write_text(STEPS)
        later = {"typo": ("ok", "running"), "empty": ("ok", "running")}
        page.open(daemon.url)
        daemon.wait(lambda: later.items() <= states().items())
        assert "typo.log" not in states()


@pytest.mark.parametrize(
    ("fields", "trouble", "trainer", "shown"),
    [
        ({}, f"a.log: {GONE}", None, ("no data", "not found")),
        ({}, "a.log: Permission denied", None, ("no data", "not read")),
        ({"status": "finished"}, f"a.log: {GONE}", None, ("ok", "finished")),
        ({}, None, None, ("ok", "running")),
        ({"records": 0}, None, None, ("no data", "reading")),
        ({"records": 0}, "", "verl", ("no data", "starting")),
    ],
)
def test_a_log_that_is_lost_or_has_yet_to_step(fields, trouble, trainer, shown):
    run = report(**fields)
    row = run_health(replace(run, input_problem=live_problem(run, trouble, trainer, empty=False)))
    assert (row.level, row.state) == shown
