"""One curve, as people save it: the same values as the clean file, or a message."""

import json

import pytest

from monitor import scan
from tests.support.logs import read
from tests.support.trackers import run_record, wandb_file

ROWS = [(250 * n, round(3 + 1 / n, 3)) for n in range(1, 41)]


def comma(value, digits=3):
    return f"{value:.{digits}f}".replace(".", ",")


def lines(header, row):
    return header + "".join(row(step, loss) + "\n" for step, loss in ROWS)


FORMS = {
    "points in thousands": lines(
        "step;loss\n", lambda s, x: f"{s:,}".replace(",", ".") + f";{comma(x)}"
    ),
    "tabs and a decimal comma": lines("step\tloss\n", lambda s, x: f"{s}\t{comma(x)}"),
    "a quoted decimal comma": lines("step,loss\n", lambda s, x: f'{s},"{comma(x)}"'),
    "a decimal comma in text": lines("", lambda s, x: f"step {s} loss {comma(x)}"),
    "the same with four digits": lines("", lambda s, x: f"step {s} loss {comma(x, 4)} lr 0,1"),
    "commas in thousands": lines("", lambda s, x: f"step {s:,} loss {x}"),
    "underscores": lines("", lambda s, x: f"step {s:_} loss {x}"),
    "pandas": json.dumps(
        {k: {str(n): r[at] for n, r in enumerate(ROWS)} for at, k in enumerate(["step", "loss"])}
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_it_reads_like_the_clean_file(form):
    reading = read(FORMS[form])
    assert list(zip(reading.steps(), reading.values["loss"], strict=True)) == ROWS
    assert not reading.reader.skipped


def test_rows_that_count_down_get_a_message():
    text = "step,loss\n" + "".join(f"{step},{loss}\n" for step, loss in reversed(ROWS))
    assert "newest_first" in read(text).reader.skipped


@pytest.mark.parametrize(("end", "said"), [("", True), ("Training finished\n", False)])
def test_lines_that_go_on_without_steps_get_a_message(end, said):
    later = "".join(f"now at {n} with {1 / n}\n" for n in range(1, 300))
    assert ("no_step" in read(FORMS["underscores"] + end + later).reader.skipped) == said


@pytest.mark.parametrize("indent", [None, 2])
def test_a_file_of_settings_is_no_run(tmp_path, indent):
    settings = {"lr": 3e-4, "steps": 1000, "grad_norm": 1.0, "kl": 0.1, "entropy": 0.01}
    (tmp_path / "ppo.json").write_text(json.dumps(settings, indent=indent))
    assert scan(tmp_path / "ppo.json").runs == []


def test_a_wandb_run_with_no_steps_is_a_run(tmp_path):
    (tmp_path / "run-a.wandb").write_bytes(wandb_file(run_record("sea-a", "a")))
    assert [(run.run, run.records) for run in scan(tmp_path).runs] == [("sea-a", 0)]
