"""Settings: who beats whom, and what a mistake is told. Also `runvitals check`."""

import os
import subprocess
from pathlib import Path

import pytest

from monitor.daemon.loaded_config import LoadedConfig, WatchOptions
from monitor.errors import UserError
from monitor.settings.config import VARIABLES, Config, load_config
from tests.support.receivers import SECRET, Webhook


@pytest.fixture(autouse=True)
def write(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in [name for name in os.environ if name.startswith("RUNVITALS_")]:
        monkeypatch.delenv(name)

    def write(text, name="config.yaml"):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)
        return Path(name)

    return write


def test_flags_beat_variables_which_beat_the_file(write, monkeypatch):
    assert load_config().interval == 0.5
    path = write("interval: 1\nlabels: {a: file, b: file, c: file}")
    assert load_config(path, {"interval": None}).interval == 1
    monkeypatch.setenv("RUNVITALS_INTERVAL", "2")
    monkeypatch.setenv("RUNVITALS_LABELS", "b=variable, c=variable")
    assert load_config(path).interval == 2
    config = load_config(path, {"interval": 3, "labels": {"c": "flag"}})
    assert (config.interval, config.labels) == (3, {"a": "file", "b": "variable", "c": "flag"})


def test_a_variable_can_name_the_file_and_an_empty_one_is_not_set(write, monkeypatch):
    monkeypatch.setenv("RUNVITALS_CONFIG", str(write("interval: 1")))
    monkeypatch.setenv("RUNVITALS_INTERVAL", "")
    assert load_config().interval == 1
    assert load_config(write("interval: 2", "other.yaml")).interval == 2


def test_every_variable_is_a_key_or_a_receiver():
    assert set(VARIABLES) - Config.model_fields.keys() == {"slack", "webhook"}


def test_shorthand_adds_a_receiver_and_replaces_one_of_its_name(write, monkeypatch):
    receivers = "[{type: slack, url: 'http://file'}, {type: slack, name: x, url: 'http://x'}]"
    monkeypatch.setenv("RUNVITALS_SLACK", "http://variable")
    monkeypatch.setenv("RUNVITALS_WEBHOOK", "http://variable")
    config = load_config(write(f"receivers: {receivers}"), {"webhook": "http://flag"})
    urls = {receiver.name: receiver.address() for receiver in config.receivers}
    assert urls == {"x": "http://x", "slack": "http://variable", "webhook": "http://flag"}


def test_a_token_from_a_variable_beats_the_files_token_file(write, monkeypatch):
    write(f"{SECRET}\n", "token")
    path = write("token_file: token")
    assert load_config(path).read_token(path) == SECRET
    monkeypatch.setenv("RUNVITALS_TOKEN", f"other{SECRET}")
    assert load_config(path).read_token(path) == f"other{SECRET}"
    assert SECRET not in repr(load_config(path))


def test_files_are_found_from_the_configs_folder_and_logs_are_not(write):
    text = "rules: r.yaml\nstate_dir: ~/s\nforecaster: {model: m.npz}\nruns: [{paths: [logs]}]"
    config = load_config(write(text, "etc/config.yaml"))
    assert (config.rules, config.forecaster.model) == (Path("etc/r.yaml"), Path("etc/m.npz"))
    assert (config.state_dir, config.runs[0].paths) == (Path.home() / "s", ["logs"])


def test_a_bare_off_is_off(write):
    assert load_config(write("listen: off")).listen == "off"


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("intervall: 1", "intervall: unknown key"),
        ("interval: 0", "interval: "),
        ("interval: .nan", "interval: "),
        ("version: 2", "version: "),
        ("listen: nowhere", "listen: "),
        ("external_url: example.org", "external_url: expected an address"),
        ("labels: {my-team: rl}", "labels: 'my-team' is not a label name"),
        ("labels: {run: x}", "labels: the label 'run' is set by runvitals"),
        ("history: {older_than: 1}", "history.older_than: unknown key"),
        (f"token: {SECRET}\ntoken_file: x", "give token or token_file, not both"),
        ("token_file: nowhere", "token_file: nowhere: No such file"),
        ("runs: [{paths: []}]", "runs[0].paths: "),
        ("runs: [{paths: [a], name: '{dir}'}]", "runs[0].name: unknown field {dir}"),
        ("runs: [{paths: [a], signals: {rewrad: x}}]", "runs[0]: signals"),
        ("runs: [{paths: [a], patterns: ['(']}]", "runs[0]: patterns"),
        ("runs: [{paths: [a], detectors: {stal: {}}}]", "runs[0]: detectors.stal: unknown"),
        (f"receivers: [{{type: slack, urll: 'https://{SECRET}'}}]", "urll: unknown key"),
        (f"receivers: [{{type: slack, url: '{SECRET}'}}]", "receiver slack: url"),
        ("receivers: [{type: slack, url_file: nowhere}]", "url_file: "),
        (f"token: {SECRET}\n  oops: [", "line 2: not valid YAML"),
        ("- a list", "expected keys and values"),
    ],
)
def test_a_mistake_gets_one_line_with_its_file_and_key(write, text, said):
    with pytest.raises(UserError) as error:
        LoadedConfig(WatchOptions(config=write(text)))
    (line,) = str(error.value).splitlines()
    assert line.startswith("config.yaml: ")
    assert said in line
    assert SECRET not in line


@pytest.mark.parametrize(
    ("key", "value"),
    [("interval", "soon"), ("listen", "x"), ("slack", SECRET), ("token_file", "nowhere")],
)
def test_a_bad_variable_is_named_and_the_file_is_not(write, monkeypatch, key, value):
    monkeypatch.setenv(f"RUNVITALS_{key.upper()}", value)
    with pytest.raises(UserError, match=f"^RUNVITALS_{key.upper()}: ") as error:
        LoadedConfig(WatchOptions(config=write("")))
    assert SECRET not in str(error.value)


def test_a_bad_flag_is_named():
    with pytest.raises(UserError, match=r"^--interval: "):
        load_config(None, {"interval": 99})
    with pytest.raises(UserError, match=r"^--name: unknown field"):
        LoadedConfig(WatchOptions(name="{dir}"))


def check(runvitals, *arguments):
    return subprocess.run([runvitals, "check", *arguments], capture_output=True, text=True)


def test_check_shows_what_watch_would_do_and_sends_nothing(runvitals, write):
    write("step 1 loss 2\n", "logs/lr1/train.log")
    with Webhook() as hook:
        runs = "[{paths: [logs], name: 'ppo/{parent}'}, {paths: [nowhere]}]"
        write(f"runs: {runs}\nreceivers: [{{type: webhook, name: ops, url: '{hook.url}'}}]")
        done = check(runvitals, "--config", "config.yaml")
    assert (done.returncode, done.stderr, hook.requests) == (0, "", [])
    assert done.stdout.splitlines() == [
        "config: config.yaml",
        "rules: as shipped",
        "receivers: ops (webhook)",
        "run ppo/lr1: logs/lr1/train.log",
        "note: nowhere: No such file or directory",
        "OK",
    ]


def test_check_tells_of_a_rule_that_matches_no_key_of_any_run(runvitals, write):
    for run, key in (("a", "win_rate"), ("b", "tool/calls")):
        write(f"step 1 loss 2 {key} 1\nstep 2 loss 1 {key} 2\n", f"logs/{run}/train.log")
    custom = "[{name: typo, key: wim_rate, below: 0}, {name: tools, key: 'tool/*', above: 9}]"
    done = check(runvitals, "--rules", write(f"custom: {custom}", "rules.yaml"), "logs")
    assert [line for line in done.stdout.splitlines() if line.startswith("note")] == [
        "note: rule typo matches no key: nothing is logged as wim_rate; did you mean win_rate?"
    ]


@pytest.mark.parametrize(
    ("text", "flag", "said"),
    [
        ("detectors: {stall: {min_secs: 1}}", "--rules", "x.yaml: detectors.stall"),
        ("forecaster: {model: x.yaml}", "--config", "x.yaml"),
        ("", "--", "give it as --config x.yaml"),
    ],
)
def test_check_fails_with_one_line(runvitals, write, text, flag, said):
    done = check(runvitals, flag, write(text, "x.yaml"))
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)
    assert said in done.stderr
