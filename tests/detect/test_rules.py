import re

import pytest

from monitor.core.model import RunIdentity
from monitor.detect import Rules
from monitor.errors import UserError
from monitor.parse import ParserConfig
from monitor.pipeline.pipeline import Pipeline, Profile
from tests.support.detection import DEFAULTS, FakeRun, noisy

COLLAPSE = noisy([0.8] * 100, 0.02) + [0.0] * 30


@pytest.fixture
def load(tmp_path):
    def load(text, **overlay):
        (path := tmp_path / "rules.yaml").write_text(text)
        return Rules.load(path, overlay)

    return load


def scanned(rules, key, values):
    pipeline = Pipeline(
        RunIdentity("run"), Profile(ParserConfig.load(raw_keys=rules.raw_keys), rules)
    )
    lines = (f'{{"step": {n}, "loss": 1.0, "{key}": {v}}}\n' for n, v in enumerate(values, 1))
    pipeline.feed("log", "".join(lines).encode())
    return pipeline.incidents


def test_a_file_overlays_the_defaults_key_by_key(load):
    keys = load("detectors: {stall: {min_seconds: 5}}").enabled(())["stall"].config
    assert (keys.min_seconds, keys.factor) == (5, DEFAULTS.enabled(())["stall"].config.factor)


def test_an_empty_file_changes_nothing(load):
    assert load("detectors:\ncustom:\n").enabled(()) == DEFAULTS.enabled(())


@pytest.mark.parametrize(
    ("identity", "severities"),
    [
        ({"name": "sweep/1"}, []),
        ({"name": "big", "labels": {"team": "rl"}}, ["warning"]),
        ({"name": "big", "labels": {"team": "vision"}}, ["critical"]),
    ],
)
def test_rules_for_some_runs(load, identity, severities):
    rules = load("""
        runs:
          - {match: {run: "sweep/*"}, detectors: {reward_collapse: {enabled: false}}}
          - {match: {team: rl}, detectors: {reward_collapse: {severity: warning}}}
    """)
    run = FakeRun(rules, **identity).log(reward=COLLAPSE)
    assert [alert.severity for alert in run.alerts] == severities


def test_the_config_of_a_run_beats_the_file(load):
    rules = load("detectors: {stall: {factor: 9}}", stall={"factor": 2})
    assert rules.enabled(())["stall"].config.factor == 2


def test_a_threshold_on_any_key_with_a_duration(load):
    rules = load("custom: [{name: clip, key: clip_frac, above: 0.5, for_steps: 3, advice: [Wait]}]")
    (alert,) = scanned(rules, "clip_frac", [0.1, 0.9, 0.9, 0.1, 0.9, 0.9, 0.9, 0.1, 0.1, 0.1])
    assert (alert.kind, alert.rule, alert.signal) == ("custom", "clip", "clip_frac")
    assert (alert.onset_step, alert.step, alert.end_step, alert.advice) == (5, 7, 10, ("Wait",))


def test_a_lower_threshold_on_a_signal(load):
    run = FakeRun(load("custom: [{name: low, signal: entropy, below: 0.5, severity: critical}]"))
    assert run.log(entropy=[0.6, 0.4]).only("custom").severity == "critical"


def test_a_built_in_detector_on_any_key_with_a_duration(load):
    rule = "custom: [{{name: format, key: format_ok, detector: reward_collapse, for_steps: {}}}]"
    (at_once,), (held,) = (scanned(load(rule.format(n)), "format_ok", COLLAPSE) for n in (1, 10))
    assert (at_once.onset_step, held.step) == (101, at_once.step + 9)


def test_a_pattern_gives_each_key_an_alert_of_its_own(load):
    rules = load("custom: [{name: a, key: 'Env/*/win?', below: 0.5}, {name: x, key: y, above: 1}]")
    profile = Profile(ParserConfig.load(raw_keys=rules.raw_keys), rules)
    pipeline = Pipeline(RunIdentity("run"), profile)
    for step in range(1, 9):
        wins = f"env/a/wins {step < 4:d} train/env/b/wins {step < 6:d} env/c/wins 1 env/a/ties 0"
        pipeline.feed("log", f"step {step} loss 1.{step} {wins}\n".encode())
    found = [(each.labels, each.signal, each.onset_step) for each in pipeline.incidents]
    assert found == [({"key": key}, key, at) for key, at in (("env/a/wins", 4), ("env/b/wins", 6))]
    assert pipeline.incidents[0].summary.startswith("env/a/wins is 0")
    assert pipeline.latest_values()[pipeline.incidents[1].key] == ("env/b/wins", 0, 8)
    report = pipeline.report(points=True)
    assert {"env/a/wins", "env/b/wins", "env/c/wins"} <= report.other_curves.keys()
    assert report.unmatched_rules == {"x": "y"}


def test_a_rule_that_is_added_finds_its_key_in_a_log_that_is_being_read(load):
    before = Profile(ParserConfig.load(), DEFAULTS)
    rules = load("custom: [{name: a, key: b, above: 1}]")
    pipeline = Pipeline(RunIdentity("run"), before)
    pipeline.feed("log", b"step 1 loss 3 b 0\nstep 2 loss 2 b 0\n")
    after = Profile(ParserConfig.load(raw_keys=rules.raw_keys), rules)
    pipeline = Pipeline.restore(pipeline.snapshot(before), after)
    pipeline.feed("log", b"step 3 loss 1 b 5\n")
    assert [each.rule for each in pipeline.incidents] == ["a"]


def test_brackets_alone_make_no_pattern(load):
    rules = load("custom: [{name: slow, key: 'wait [s]', above: 5}]")
    assert [each.labels for each in scanned(rules, "wait [s]", [1, 9])] == [{}]


def test_own_advice_comes_first(load):
    rules = load("advice: {reward_collapse: [{text: Read the runbook.}]}")
    assert FakeRun(rules).log(reward=COLLAPSE).alerts[0].advice[0] == "Read the runbook."


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("detector: {}", "detector"),
        ("version: 2", "version"),
        ("detectors: {stal: {}}", "detectors.stal"),
        ("detectors: {stall: {min_second: 5}}", "detectors.stall.min_second"),
        ("detectors: {stall: {min_seconds: -1}}", "detectors.stall.min_seconds"),
        ("detectors: {stall: {factor: .nan}}", "detectors.stall.factor"),
        ("runs: [{match: {a: b}, detectors: {blind: {x: 1}}}]", "runs[0].detectors.blind.x"),
        ("custom: [{name: a, key: b}]", "custom[0]"),
        ("custom: [{name: stall, key: b, above: 1}]", "built-in"),
        ("custom: [{name: a, key: b, detector: crash}]", "detector must be one of"),
        ("custom: [{name: a, key: b, above: 1}, {name: a, key: c, above: 1}]", "used twice"),
        ("custom: [{name: a, key: b, detector: spike, settings: {x: 1}}]", "settings.x"),
        ("advice: {crsh: []}", "advice.crsh"),
    ],
)
def test_a_fault_names_the_file_and_the_key(load, text, named):
    with pytest.raises(UserError, match=rf"rules\.yaml.*{re.escape(named)}"):
        load(text)
