"""Every released key of the config and the rules, and every variable, is still taken."""

import json

import yaml

from tests.release import logs
from tests.release.compare import changed
from tests.support.receivers import Slack, Webhook

SECRETS = {
    "url": "http://127.0.0.1/unused",  # `check` sends nothing.
    "token": "a-token",
    "secret": "whsec_" + "A" * 32,
    "routing_key": "k" * 32,
}
SECRETS_OF = {
    "slack": ["url"],
    "discord": ["url"],
    "teams": ["url"],
    "pagerduty": ["url", "routing_key"],
    "alertmanager": ["url", "token"],
    "webhook": ["url", "token", "secret"],
    "command": [],
}
SIGNALS = (
    "loss reward kl approx_kl entropy grad_norm loss_scale throughput step_time response_length"
)
BORROWED = "reward_collapse kl_blowup throughput_drop loss_divergence spike entropy_collapse"


def receivers(detectors):
    """Each type, with its secrets given in each of the three ways."""
    route = {
        "min_severity": "critical",
        "kinds": [*detectors.keys() - {"spike", "entropy_collapse"}, "custom"],
        "match": {"run": ["a*", "b*"], "team": "rl"},
        "send_resolved": True,
        "send_predicted": False,
        "merge_symptoms": False,
        "remind_seconds": 600,
        "timeout_seconds": 5,
    }
    for kind, keys in SECRETS_OF.items():
        for way in ("", "_file", "_env"):
            own = {key + way: key if way else SECRETS[key] for key in keys} or {"command": ["true"]}
            yield {"type": kind, "name": kind + way} | route | own


def config(detectors):
    run = {
        "paths": ["logs/*/train.log"],
        "name": "{run}-{parent}-{file}-{stem}-{namespace}-{pod}-{container}",
        "labels": {"team": "rl"},
        "signals": {name: f"my/{name}" for name in [*SIGNALS.split(), "step", "epoch"]},
        "patterns": [r"^(?P<step>\d+)> (?P<loss>\S+)"],
        "detectors": detectors,
    }
    return {
        "version": 1,
        "listen": "off",
        "state_dir": "state",
        "interval": 1,
        "rules": "rules.yaml",
        "instance": "node7",
        "labels": {"cluster": "east"},
        "external_url": "https://runvitals.example.org",
        "forecaster": {"enabled": True, "model": None},
        "history": {"older_than_seconds": 60, "send_within_seconds": 60},
        "retention_seconds": 600,
        "max_runs_per_path": 10,
        "runs": [run],
        "receivers": list(receivers(detectors)),
        "mutes": [{"match": {"run": "a*"}, "until": "2027-01-15T08:00:00Z", "comment": "why"}],
    }


def rules(detectors, advice):
    limits = {"name": "limits", "key": "disk_free", "above": 90, "below": 5, "for_steps": 3}
    custom = [limits | {"enabled": True, "severity": "critical", "advice": ["Free some."]}]
    custom += [{"name": f"on-{name}", "signal": name, "above": 1} for name in SIGNALS.split()]
    custom += [
        {"name": f"my-{name}", "key": "x", "detector": name, "settings": detectors[name]}
        for name in BORROWED.split()
    ]
    return {
        "version": 1,
        "detectors": detectors | {"limits": {"above": 95}},
        "runs": [{"match": {"run": "a*"}, "detectors": detectors}],
        "custom": custom,
        "advice": advice | {"custom": [{"text": "Ask."}]},
    }


def test_settings_with_every_key_pass_check(both, release):
    def shipped(name):
        return yaml.safe_load((release.source / f"rules/{name}.yaml").read_text())[name]

    common = {"enabled": True, "severity": "warning"}
    detectors = {name: keys | common for name, keys in shipped("detectors").items()}

    def check(build, folder):
        for name, value in SECRETS.items():
            (folder / name).write_text(value)
        (folder / "rules.yaml").write_text(yaml.dump(rules(detectors, shipped("advice"))))
        for token in ({"token": "a-token"}, {"token_file": "token"}):
            (folder / "config.yaml").write_text(yaml.dump(config(detectors) | token))
            done = build.runvitals("check", "--config", "config.yaml", cwd=folder, **SECRETS)
            assert done.returncode == 0, f"{build.home.name}: {done.stderr}"

    both(check)


def effects_of_variables(build, folder):
    logs.append(folder, "a", logs.healthy())
    rule = {"name": "full-disk", "key": "disk_free", "below": 99}
    (folder / "rules.yaml").write_text(json.dumps({"custom": [rule]}))
    (folder / "config.yaml").write_text("labels: {a: file, b: file, c: file}")
    (folder / "token").write_text("a-token")
    with Webhook() as hook, Slack() as slack:
        values = {
            "CONFIG": "config.yaml",
            "RULES": "rules.yaml",
            "STATE_DIR": "elsewhere",
            "INSTANCE": "node7",
            "LABELS": "b=variable,c=variable",
            "EXTERNAL_URL": "https://runvitals.example.org",
            "TOKEN_FILE": "token",
            "NAME": "named",
            "WEBHOOK": hook.url,
            "SLACK": slack.url,
        }
        variables = {f"RUNVITALS_{key}": value for key, value in values.items()}
        with build.watch(folder, "logs", "--label", "c=flag", **variables) as daemon:
            daemon.start().wait(lambda: hook.accepted and slack.accepted)
            status = daemon.get("/metrics").status_code
        alert = hook.alerts()[0]
    bad = build.runvitals("check", cwd=folder, RUNVITALS_INTERVAL="soon")
    return {
        "labels": alert["labels"],
        "link": alert["generatorURL"],
        "without the token": status,
        "state": (folder / "elsewhere/state.db").exists(),
        "bad interval": bad.returncode,
    }


def test_variables_have_the_same_effects(both):
    released, today = both(effects_of_variables)
    assert [released["labels"][key] for key in "abc"] == ["file", "variable", "flag"]
    assert changed(released, today) == []
