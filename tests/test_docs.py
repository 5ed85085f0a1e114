"""The manual against the real thing: examples, flags, keys, routes, metrics and links."""

import re
from dataclasses import fields
from operator import attrgetter
from pathlib import Path
from typing import get_args

import pytest
import typer
import yaml

from monitor.cli import app
from monitor.core.cause_table import KnownCause
from monitor.core.model import CauseKind
from monitor.core.signals import SIGNALS
from monitor.detect import Rules
from monitor.detect.custom import CustomConfig
from monitor.detect.detectors import DETECTORS
from monitor.notify.receivers.base import Receiver
from monitor.parse import limits
from monitor.parse.keys.trainers import known_lines
from monitor.pipeline.profiles import Profiles
from monitor.reports.report import Report
from monitor.serve.metrics import HELP
from monitor.serve.routes import ROUTES
from monitor.settings.config import VARIABLES, Config, RunSettings, load_config
from tests.serve.reports import collapsed

ROOT = Path(__file__).parents[1]
PAGES = {page: page.read_text() for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}
EXAMPLES = [
    pytest.param(text, id=f"{page.stem}-{number}")
    for page, whole in PAGES.items()
    for number, text in enumerate(re.findall(r"```yaml\n(.+?)```", whole, re.DOTALL))
]


def text_of(page):
    return PAGES[ROOT / f"docs/{page}.md"]


def rows(page, heading):
    """The tables whose first column has that heading, with the code spans of each cell."""
    tables = [rest.split("\n\n")[0] for rest in text_of(page).split(f"\n| {heading} |")[1:]]
    lines = [line.split("|")[1:-1] for table in tables for line in table.splitlines()[2:]]
    return [[re.findall("`(.+?)`", cell) for cell in line] for line in lines]


def documented(page, heading, column=0):
    return {name for row in rows(page, heading) for name in row[column]}


@pytest.mark.parametrize("text", EXAMPLES)
def test_every_example_loads(text, tmp_path):
    path = tmp_path / text.splitlines()[0].removeprefix("# ")
    path.write_text(text)
    if path.name == "config.yaml":
        (tmp_path / "rules.yaml").write_text("version: 1")
        config = load_config(path)
        assert config.model_fields_set >= yaml.safe_load(text).keys()
        Profiles(config.model_copy(update={"forecaster": Config().forecaster}))
    elif path.name == "rules.yaml":
        rules = Rules.load(path)
        assert rules.causes or rules.enabled(()) != Rules.load().enabled(())
    else:
        assert path.name == "prometheus.yml"
        assert yaml.safe_load(text)["scrape_configs"]


def test_commands_and_flags():
    commands = typer.main.get_command(app).commands
    assert {name.split()[0] for name in documented("configuration", "Command")} == set(commands)
    flags = {name: set() for name in commands}
    for names, users, _ in rows("configuration", "Flag"):
        for user in users:
            flags[user] |= {name.split()[0] for name in names}
    assert flags == {
        name: {flag for option in command.params for flag in option.opts if flag.startswith("--")}
        for name, command in commands.items()
    }


def test_config_keys_and_variables():
    keys = set()
    for name, field in Config.model_fields.items():
        inner = getattr(field.annotation, "model_fields", None)
        keys |= {f"{name}.{key}" for key in inner} if inner else {name}
    assert documented("configuration", "Key") == keys
    variables = documented("configuration", "Key", 1) | documented("configuration", "Flag", 2)
    assert variables >= {f"RUNVITALS_{key.upper()}" for key in VARIABLES}
    assert documented("configuration", "Key of a run") == set(RunSettings.model_fields)
    assert documented("receivers", "Key") == {"type", *Receiver.model_fields}


def test_config_defaults():
    row = r"(?m)^\| `([\w.]+)`[^|]*\|[^|]*\| ([\d.]+|true) \|"
    defaults = dict(re.findall(row, text_of("configuration")))
    assert len(defaults) > 5
    for key, default in defaults.items():
        assert attrgetter(key)(Config()) == yaml.safe_load(default), key


def test_detectors_and_causes():
    assert documented("detectors", "Kind") == DETECTORS.keys()
    shipped = yaml.safe_load((ROOT / "rules/detectors.yaml").read_text())["detectors"]
    for kind, detector in DETECTORS.items():
        assert detector.Config.model_fields.keys() - {"enabled", "severity"} == shipped[kind].keys()
    assert documented("tuning", "Key of a custom rule") == set(CustomConfig.model_fields)
    assert documented("jobs", "Cause") == set(get_args(CauseKind))
    assert documented("tuning", "Key of a cause") == {it.name for it in fields(KnownCause)} - {
        "name"
    }


def test_signals_trainers_and_limits():
    assert documented("formats", "Signal") == set(SIGNALS)
    assert documented("formats", "Source", 1) >= {
        trainer.name for trainer in known_lines().trainers
    }
    for reason in limits.EXPLANATIONS:
        assert f"`{reason}`" in text_of("formats")


def test_routes_metrics_and_alerts():
    assert documented("metrics", "Route") == set(ROUTES)
    tables = documented("metrics", "Metric of a run"), documented("metrics", "Metric of the daemon")
    assert set.union(*tables) == {f"runvitals_{name}" for name in HELP}
    groups = yaml.safe_load((ROOT / "rules/prometheus/runvitals.rules.yaml").read_text())["groups"]
    alerts = {rule["alert"] for group in groups for rule in group["rules"]}
    assert documented("metrics", "Alert") == alerts


def test_json_fields():
    data = Report([collapsed()]).to_json()
    (run,) = data["runs"]
    assert documented("metrics", "Top level") == set(data)
    assert documented("metrics", "A run") == set(run)
    assert documented("metrics", "A signal") == set(run["signals"]["reward"])
    assert documented("metrics", "An incident") == set(run["incidents"][0])


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", PAGES[page]):
        target = (page.parent / file).resolve() if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall("^#+ (.+)", PAGES[target], re.MULTILINE)
            assert anchor in {re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings}
    if page.parent.name == "docs":
        assert f"](docs/{page.name})" in PAGES[ROOT / "README.md"]
