"""A piece past a limit is skipped and counted, and reading carries on."""

import json
import random

import pytest

from monitor.parse import limits
from tests.support.logs import read

MANY = range(limits.KEYS + 1)


def nested(depth):
    return '{"a": ' * depth + "1" + "}" * depth


@pytest.mark.parametrize(
    ("piece", "reason"),
    [
        (lambda: "step 2 loss 77 " + "x" * limits.LINE_BYTES, "long_line"),
        (lambda: " ".join(f"k{n}={n}" for n in MANY), "many_keys"),
        (lambda: json.dumps({f"k{n}": n for n in MANY}), "many_keys"),
        (lambda: nested(limits.NESTING + 1), "deep_nesting"),
        (lambda: nested(50_000), "deep_nesting"),
        (lambda: '{"step": 2, "loss": oops}', "bad_json"),
    ],
)
def test_in_a_text_log(piece, reason):
    reading = read(f"step 1 loss 2\n{piece()}\nstep 3 loss 1\n")
    assert (reading.values["loss"], reading.reader.skipped) == ([2, 1], {reason: 1})
    assert limits.explain(reason)


def test_in_a_document():
    large = json.dumps({"step": 2, "loss": 77, "note": "x" * limits.ENTRY_BYTES})
    reading = read(f'[{{"step": 1, "loss": 2}}, {large}, {{"step": 3, "loss": 1}}]')
    assert (reading.values["loss"], reading.reader.skipped) == ([2, 1], {"large_entry": 1})


def test_a_line_just_inside_the_limits_is_read():
    keys = " - ".join(f"layer/k{n}:{n}" for n in range(limits.KEYS - 2))
    assert read(f"step:1 - {keys} - loss:2\n").values == {"loss": [2]}


def test_random_bytes_are_given_up_early():
    reading = read(random.Random(0).randbytes(1 << 20))
    assert (reading.reader.skipped, reading.items) == ({"binary": 1}, [])


def test_nothing_in_a_log_is_evaluated(tmp_path):
    marker = tmp_path / "ran"
    read(f"{{'step': 1, 'loss': open({str(marker)!r}, 'w').close(), 'kl': 1}}\n")
    assert not marker.exists()
