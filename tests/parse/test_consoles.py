"""The beginnings of real consoles of trainers that we do not name, from tiny jobs of our own."""

from pathlib import Path

import pytest

from monitor.core import snapshot
from tests.parse.entries import collect
from tests.parse.test_contract import SHARED, saved
from tests.support.logs import read, same

CONSOLES = Path(__file__).with_name("consoles")
#: The main signal's first and last value, the place of the last, and the last evaluation.
READINGS = {
    "d3rlpy": ("loss", 1.21, 0.9129508, {"epoch": 2, "step": 60}, None),
    "fastai": ("loss", 1.433555, 1.421357, {"epoch": 1}, 1.4029),
    "keras": ("loss", 1.4537, 1.1814, {"epoch": 2, "epochs": 30, "step": 40, "total": 40}, 0.1549),
    "lightgbm": ("loss", 0.644572, 0.531932, {"step": 4}, 0.567602),
    "mmengine": ("loss", 1.366, 1.0446, {"epoch": 1, "step": 40, "total": 100}, None),
    "sample_factory": ("reward", 122.37, 121.03, {}, None),
    "skorch": ("loss", 1.3712, 0.9014, {"epoch": 3}, 0.8799),
    "tianshou": ("reward", 9.67, 11.62, {"epoch": 1, "step": 1000}, 9.5),
    "timm": ("loss", 2.07, 0.901, {"epoch": 1, "step": 5}, 0.556),
    "ultralytics": ("loss", 0.6265, 3.067, {"epoch": 2, "epochs": 30, "step": 3, "total": 3}, None),
    "xgboost": ("loss", 0.64101, 0.52503, {"step": 3}, 0.56533),
}


@pytest.mark.parametrize("name", READINGS)
def test_a_console_gives_its_values(name):
    signal, first, last, place, evaluation = READINGS[name]
    log = (CONSOLES / f"{name}.txt").read_bytes()
    entries = [entry.values() for entry in collect(log).entries]
    trained = [values for values in entries if signal in values]
    assert (trained[0][signal], trained[-1][signal]) == pytest.approx((first, last))
    assert place.items() <= trained[-1].items()
    evaluated = [values[f"eval_{signal}"] for values in entries if f"eval_{signal}" in values]
    assert evaluated[-1:] == ([evaluation] if evaluation else [])
    reading = read(log)
    assert signal in reading.values
    assert (reading.reader.attempts, reading.reader.skipped) == (1, {})


def test_a_value_after_the_number_of_its_policy():
    log = (CONSOLES / "sample_factory.txt").read_bytes()
    assert collect(log).column("Throughput")[-1] == 2775.7


@pytest.mark.parametrize("name", READINGS)
def test_a_snapshot_in_the_middle_changes_nothing(name):
    log = (CONSOLES / f"{name}.txt").read_bytes()
    reader, middle = read().reader, len(log) // 2
    items = reader.feed("log", log[:middle])
    reader = snapshot.load(saved(reader), SHARED)
    assert same(items + reader.feed("log", log[middle:]) + reader.close_all(), read(log).items)
