"""Commands, their flags and their exit statuses."""

import re

from tests.release import logs
from tests.release.compare import changed
from tests.support.receivers import Webhook

_ROW = re.compile(r"^│[ *]{1,4}([-\w\[].*?) *│$", re.MULTILINE)


def help_rows(build, folder, *command):
    """The rows of each box of `--help`, by the box's title."""
    done = build.runvitals(*command, "--help", cwd=folder, COLUMNS="400", PYTHONUTF8="1")
    assert done.returncode == 0, done.stderr
    boxes = re.findall(r"╭─ (\w+) (.*?)╰", done.stdout, re.DOTALL)
    return {title: _ROW.findall(text) for title, text in boxes}


def flags(rows):
    """Each spelling of each flag, with what help says of it besides its prose."""
    found = {}
    for row in rows.get("Options", ()):
        names = re.match(r"(--?[\w-]+[ ,]+)+", row + " ")[0]
        value = re.match(r"[A-Z][A-Z:=|]+\S*|<(?!bool>).*?>|\[\S*\|\S*\]", row[len(names) :])
        facts = dict(re.findall(r"\[(env var|default): (.*?)\]", row))
        facts |= {"takes a value": bool(value), "required": "[required]" in row}
        facts["choices"] = dict.fromkeys(
            re.findall(r"\w+(?=\|)|(?<=\|)\w+", value[0] if value else ""), True
        )
        found |= dict.fromkeys(re.findall(r"--?[\w-]+", names), facts)
    return found


def commands(build, folder):
    rows = help_rows(build, folder)
    names = [row.split()[0] for row in rows["Commands"]]
    return {"": flags(rows)} | {name: flags(help_rows(build, folder, name)) for name in names}


def test_commands_keep_their_flags_variables_and_defaults(both):
    released, today = both(commands)
    assert released["watch"]["--name"]["env var"] == "RUNVITALS_NAME"  # Help was understood.
    assert released["train"]["--seed"]["default"] == "0"
    assert released["train"]["--seed"]["takes a value"]
    assert not released["scan"]["--json"]["takes a value"]
    assert changed(released, today) == []


def statuses(build, folder):
    logs.append(folder, "well", logs.healthy())
    logs.append(folder, "ill", logs.healthy() + logs.collapse())
    (folder / "bad.yaml").write_text("no_such_key: 1\n")
    with Webhook() as hook:
        hook.script(400)
        lines = {
            "version": "--version",
            "unknown flag": "scan --no-such-flag",
            "healthy": "scan logs/well --html report.html",
            "alerts": "scan logs/ill",
            "unreadable": "scan logs/ill missing.log",
            "bad check": "check --config bad.yaml",
            "bad watch": "watch logs --listen off --config bad.yaml",
            "refused": f"test-alert --webhook {hook.url}",
            "sent": f"test-alert --webhook {hook.url} --receiver webhook --resolve",
            "bad train": "train --fine-tune",
        }
        found = {k: build.runvitals(*v.split(), cwd=folder).returncode for k, v in lines.items()}
        sample = [alert["status"] for alert in hook.alerts()]
    return found | {"page": (folder / "report.html").exists(), "sample": sample}


def test_exit_statuses(both):
    released, today = both(statuses)
    assert [released[case] for case in ("healthy", "alerts", "unreadable")] == [0, 1, 2]
    assert today == released


def test_a_released_report_may_be_written_over(release, today, tmp_path):
    logs.append(tmp_path, "well", logs.healthy())
    release.runvitals("scan", "logs/well", "--html", "report.html", cwd=tmp_path)
    old = (tmp_path / "report.html").read_text()
    done = today.runvitals("scan", "logs/well", "--html", "report.html", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert (tmp_path / "report.html").read_text() != old
