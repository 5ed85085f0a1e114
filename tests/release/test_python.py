"""The documented Python interface."""

import inspect
import json
from pathlib import Path

from tests.release import logs
from tests.release.compare import changed, lost

PROGRAM = Path(__file__).with_name("python_user.py")


def used(build, folder):
    logs.write_assorted(folder)
    return json.loads(build.python("-I", PROGRAM, cwd=folder))


def test_names_signatures_and_what_they_return(both):
    released, today = both(used)
    assert lost(released, today) == []
    assert changed(released["facts"], today["facts"]) == []
    for name, old in released["signatures"].items():
        new = today["signatures"][name]
        positional = [each for each in old if each["kind"] != "KEYWORD_ONLY"]
        assert new[: len(positional)] == positional, name
        defaults, defaults_today = ({p["name"]: p["default"] for p in each} for each in (old, new))
        assert changed(defaults, defaults_today) == [], name
        added = [p for p in new if p["name"] not in defaults and not p["kind"].startswith("VAR_")]
        assert repr(inspect.Parameter.empty) not in [each["default"] for each in added], name
