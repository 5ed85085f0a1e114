import pytest

from tests.support.tailing import Tail, age, lines


@pytest.fixture
def log(tmp_path):
    path = tmp_path / "train.log"
    path.write_bytes(lines(0, 200))
    age(path, 1)  # So that the next write has a later time, however coarse the clock.
    return path


@pytest.fixture(params=["running", "restarted"])
def tail(request, log):
    """It has read the log. Rotation must work both under its eyes and while it is down."""
    tail = Tail(log)
    assert tail.read() == lines(0, 200)
    return tail if request.param == "running" else tail.restarted()
