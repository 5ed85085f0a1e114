"""The labelled logs. A change that reads them worse fails here."""

import pytest

from benchmarks.detection import runs, signals


@pytest.mark.parametrize(("named", "found", "exact"), [(True, 0.99, 0.98), (False, 0.95, 0.9)])
def test_signals_are_found_and_exact(shared, named, found, exact):
    total = signals.tally(runs.load([shared / "corpus"]), named)
    assert total["found"] >= found * total["signals"] > 400
    assert total["exact"] >= exact * total["comparable"]
