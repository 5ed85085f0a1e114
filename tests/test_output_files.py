"""No slip in a flag that names a file to write destroys what is there."""

import os
import resource
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest
from typer.testing import CliRunner

from monitor.cli import app
from monitor.core.contact import Contact, ContactFiles
from monitor.errors import UserError
from tests.support.runs import HEALTHY

LOG = b"".join(HEALTHY)


@pytest.fixture(autouse=True)
def _logs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("logs").mkdir()
    for name in ("logs/a.jsonl", "b.jsonl"):
        Path(name).write_bytes(LOG)


def scan(*arguments):
    return CliRunner().invoke(app, ["scan", "--html", *arguments], catch_exceptions=False)


def files():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    ("arguments", "why"),
    [
        ("logs/a.jsonl b.jsonl", "no report"),
        ("logs/a.jsonl", "no report"),
        ("logs/a.jsonl logs", "no report"),
        ("b.jsonl b.jsonl", "one of the inputs"),
        ("link.html b.jsonl", "one of the inputs"),
        ("hard.html b.jsonl", "one of the inputs"),
        ("link.html logs", "no report"),
        ("waiting.log b.jsonl", "no report"),
        ("index.html b.jsonl", "no report"),
        ("logs b.jsonl", "a folder"),
        ("gone/report.html b.jsonl", "a folder you may write to"),
    ],
)
def test_scan_writes_over_nothing_but_a_report(arguments, why):
    os.symlink("b.jsonl", "link.html")
    os.link("b.jsonl", "hard.html")
    Path("waiting.log").touch()
    Path("index.html").write_text("<!doctype html>\n<title>Notes on runvitals</title>")
    before = files()
    with pytest.raises(UserError, match=f"cannot write the report .*{why}"):
        scan(*arguments.split())
    assert files() == before


def test_an_empty_file_that_the_scan_finds_in_a_folder_is_an_input():
    Path("logs/stdout").touch()
    with pytest.raises(UserError, match="one of the inputs"):
        scan("logs/stdout", "logs")
    assert Path("logs/stdout").read_bytes() == b""


def test_a_report_is_replaced_through_its_link_and_keeps_its_permissions():
    scan("logs/report.html", "logs")
    os.chmod("logs/report.html", 0o640)
    os.symlink("logs/report.html", "latest.html")
    assert scan("latest.html", "logs", "b.jsonl").exit_code == 0
    assert "<title>2 runs" in Path("logs/report.html").read_text()
    assert os.stat("logs/report.html").st_mode & 0o777 == 0o640
    assert sorted(os.listdir("logs")) == ["a.jsonl", "report.html"]


def test_a_scan_that_reads_nothing_keeps_the_old_report():
    scan("report.html", "b.jsonl")
    before = files()
    done = scan("report.html", "typo.jsonl")
    assert done.exit_code == 2
    assert "report.html is left as it was" in done.stderr
    assert files() == before


def test_a_write_that_fails_halfway_keeps_the_old_report(runvitals):
    def limit_files():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))

    scan("report.html", "b.jsonl")
    before = files()
    done = subprocess.run(
        [runvitals, "scan", "logs", "--html", "report.html"],
        capture_output=True,
        preexec_fn=limit_files,
        env=os.environ | {"PYTHONDONTWRITEBYTECODE": "1"},
    )
    assert (done.returncode, b"File too large" in done.stderr) == (2, True)
    assert files() == before


def test_a_report_goes_to_a_pipe_or_to_a_temporary_file_that_is_held_open(runvitals):
    page = subprocess.check_output([runvitals, "scan", "b.jsonl", "--html", "/dev/stdout"])
    assert b"</html>" in page
    with tempfile.NamedTemporaryFile(dir=".") as file:
        scan(file.name, "b.jsonl")
        assert file.read().endswith(b"</html>")


def test_a_state_folder_keeps_files_of_others_that_have_our_names():
    theirs = {Path("token"): b"hf_abc\n", Path("daemon.json"): b'{"runtimes": {}}'}
    for path, data in theirs.items():
        path.write_bytes(data)
        path.chmod(0o644)
    contact = ContactFiles(Path())
    assert contact.make_token()[1] is False
    contact.publish(Contact(url=None, state_dir="."))
    contact.withdraw()
    assert theirs.items() <= files().items()
