"""Known curves come back whole, however they were printed."""

import pytest

from tests.parse.random_layouts import random_log
from tests.support.logs import read


@pytest.mark.parametrize("seeds", [range(start, start + 50) for start in range(0, 200, 50)])
def test_values_and_attempts_are_recovered(seeds):
    wrong = []
    for seed in seeds:
        log = random_log(seed)
        reading = read(log.text)
        found = {signal: reading.values.get(signal) for signal in log.values}
        if (found, reading.reader.attempts) != (log.values, log.attempts):
            wrong.append(seed)
    assert wrong == []
