"""The history records that each release wrote are read whole. Never edit those files."""

import json
import shutil
from pathlib import Path

import pytest

from monitor.history.records import history_folders, read_history
from monitor.reports.report import run_json

RELEASED = sorted(Path(__file__).with_name("released").iterdir())


def holds(now, then):
    """Later releases may add fields."""
    if isinstance(then, dict):
        return all(holds(now[key], value) for key, value in then.items())
    if isinstance(then, list):
        return all(holds(*pair) for pair in zip(now, then, strict=True))
    return now == then


@pytest.mark.parametrize("path", RELEASED, ids=lambda path: path.stem)
def test_a_releases_record_opens_whole(path, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    (folder,) = history_folders(None)
    folder.mkdir()
    shutil.copy(path, folder)
    head, charts = map(json.loads, path.read_text().splitlines())
    problems = []
    (record,) = read_history(None, 0, problems, charts=True)
    run = run_json(record.run)
    assert problems == []
    assert holds(run, head["run"])
    assert {name: signal["points"] for name, signal in run["signals"].items()} == charts
