"""What users tell the reader."""

import pytest

from monitor.errors import UserError
from monitor.parse import ParserConfig
from tests.support.logs import expected, read, write


@pytest.mark.parametrize(
    "line",
    [
        "step $step reward $x env/wins2: $reward",
        '{"step": $step, "reward": $x, "env": {"wins2": $reward}}',
        "step $step reward $x\nenv:\n  wins2: $reward",
    ],
)
def test_a_mapped_key_is_the_only_one_for_its_signal(line):
    reading = read(write(line), config=ParserConfig.load({"reward": "env/wins2"}))
    assert reading.values == expected(line)
    assert "reward" in reading.reader.inventory.unused()


def test_an_evaluation_key_may_be_mapped():
    line = "tick $step val_acc $reward"
    reading = read(write(line), config=ParserConfig.load({"reward": "val_acc", "step": "tick"}))
    assert (reading.values, reading.reader.step) == (expected(line), 60)


def test_a_pattern_reads_a_line_with_no_keys():
    config = ParserConfig.load(patterns=[r"^(?P<step>\d+)> (?P<loss>\S+)"])
    assert read(write("$step> $loss $x"), config=config).values == expected("$loss")


def test_a_rule_may_ask_for_any_key():
    config = ParserConfig.load(raw_keys=["clip_ratio"])
    reading = read("step 1 loss 2 clip_ratio 0.5\n", config=config)
    assert reading.values == {"loss": [2], "key:clip_ratio": [0.5]}


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"signals": {"rewart": "x"}}, "signals.rewart: not one of"),
        ({"patterns": ["(?P<loss>"]}, "not a valid RE2 expression"),
        ({"patterns": [r"(\d+)"]}, "needs a named group"),
    ],
)
def test_a_mistake_is_named(settings, cause):
    with pytest.raises(UserError, match=cause):
        ParserConfig.load(**settings)
