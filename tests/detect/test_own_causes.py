"""The causes that a user adds in a rules file, and the command that an alert shows."""

import json

import pytest

from monitor import scan
from monitor.core.redaction import redact_command
from monitor.detect import Rules
from monitor.errors import UserError
from tests.support.job import TRACEBACK

STEPS = "".join(f"step {step}/90 loss {3 - step / 100}\n" for step in range(1, 21))
RULES = """
causes:
  - has: Licence server 27000 is down
    kind: network
    restart: yes
    says: lost its licence
    advice: Restart `flexlm`.
  - {pattern: 'shard \\d+ is torn', kind: data, restart: no}
  - {raised_in: 'uploader\\.py', weight: harmless}
"""


def alerts(folder, text):
    (folder / "rules.yaml").write_text(RULES)
    (folder / "train.log").write_text(STEPS + text)
    return scan(folder / "train.log", rules=folder / "rules.yaml").alerts


def test_words_on_any_line_explain_a_death_and_are_none_by_themselves(tmp_path):
    warning = "[12:00:01] licence server 27000 is down\n"
    assert not alerts(tmp_path, warning)
    (crash,) = alerts(tmp_path, f"{warning}{TRACEBACK}RuntimeError: no simulator\n")
    assert crash.summary == "The job lost its licence after step 20"
    assert (crash.cause.kind, crash.cause.restart) == ("network", "yes")
    assert crash.advice == ("Restart `flexlm`.",)


def test_a_pattern_comes_before_the_shipped_ones(tmp_path):
    (crash,) = alerts(tmp_path, TRACEBACK + "OSError: shard 7 is torn: Input/output error\n")
    assert (crash.cause.kind, crash.cause.restart) == ("data", "no")
    assert crash.summary.startswith("The job died (OSError: shard 7 is torn")


def test_an_error_may_be_harmless(tmp_path):
    assert not alerts(tmp_path, TRACEBACK.replace("train", "uploader") + "OSError: refused\n")


@pytest.mark.parametrize(
    ("entry", "says"),
    [
        ({"kind": "disk"}, r"causes\[0\]: needs `has`, `pattern` or `raised_in`"),
        ({"has": "torn", "kind": "gpu"}, r"causes\[0\].kind: .*'gpu_memory'"),
        ({"has": "torn", "restart": "twice"}, r"causes\[0\].restart: .*'once'"),
        ({"has": "torn", "tips": "none"}, r"causes\[0\].tips: unknown key"),
        ({"has": "e"}, r"causes\[0\].has\[0\]: .*at least 4 characters"),
        ({"pattern": "(torn"}, r"causes\[0\]: `pattern` is no regular expression: missing \)"),
        ({"pattern": "torn|"}, r"causes\[0\]: `pattern` matches empty text"),
    ],
)
def test_a_bad_entry_is_named(tmp_path, entry, says):
    (tmp_path / "rules.yaml").write_text(json.dumps({"causes": [entry]}))
    with pytest.raises(UserError, match=f"rules.yaml: {says}"):
        Rules.load(tmp_path / "rules.yaml")


@pytest.mark.parametrize(
    ("arguments", "shown"),
    [
        (["--lr", "1e-4", "--name=a b", "", "+a.b=[1,2]"], None),
        (["--hub_token", "hunter2", "--lr", "1"], ["--hub_token", "[redacted]", "--lr", "1"]),
        (["--password", "two words", "x"], ["--password", "[redacted]", "x"]),
        (["--password=two words", "x"], ["--password=[redacted]", "x"]),
        (["--password", "a=b"], ["--password", "[redacted]"]),
        (["db=pg://me:hunter2@host/db"], ["db=[redacted]"]),
        (["-c", "HF_TOKEN=hunter2 python a.py"], ["-c", "HF_TOKEN=[redacted] python a.py"]),
        (["-c", "go --secret 'two words' x"], ["-c", "go --secret [redacted] x"]),
    ],
)
def test_a_command_keeps_its_arguments_and_loses_its_secrets(arguments, shown):
    assert redact_command(["train", *arguments]) == ["train", *(shown or arguments)]
