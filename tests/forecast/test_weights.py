import os
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from monitor.errors import UserError
from monitor.forecast import Forecaster, weights

SHIPPED = weights.SHIPPED.read_bytes()


def version_1(**changes):
    """The arrays of a version 1 file, spelt out. Every input reaches every output."""

    def waves(*shape):
        return (np.sin(np.arange(np.prod(shape)) ** 2 % 1009) / 20).reshape(shape).astype("<f4")

    layers = {"weight0": waves(109, 6), "bias0": waves(6), "weight1": waves(115, 147)}
    return {"version": 1, "card": '{"device": "CPU"}', **layers, "bias1": waves(147)} | changes


@pytest.mark.parametrize(
    ("length", "expected"),
    [
        (16, [1.53441, 1.98047, 2.43899, 1.11612, 1.88036, 2.19774]),
        (300, [5.14293, 5.62241, 5.78942, 5.15061, 5.78936, 6.12551]),
    ],
)
def test_a_version_1_file_means_what_it_always_did(tmp_path, length, expected):
    """People keep the models they train. Never change these figures: add a version instead."""
    np.savez(tmp_path / "model.npz", **version_1())
    time = np.arange(length)
    history = np.log1p(time) + np.sin(time**2 % 101) + 4 * (time % 7 == 0)
    forecast = Forecaster.load(tmp_path / "model.npz").predict(history, 200, (0.02, 0.5, 0.9))
    assert forecast[[0, 199]].ravel() == pytest.approx(expected, abs=1e-4)


def test_saving_writes_version_1_and_nothing_else(tmp_path):
    np.savez(tmp_path / "model.npz", **version_1())
    weights.save(weights.load(tmp_path / "model.npz"), tmp_path / "model.npz")
    with np.load(tmp_path / "model.npz", allow_pickle=False) as saved:
        np.testing.assert_equal(dict(saved), version_1())
    assert os.listdir(tmp_path) == ["model.npz"]
    with (tmp_path / "model.npz").open("rb") as file:
        assert weights.is_model(file)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"version": 2}, "format version 2.*upgrade"),
        ({"bias0": np.zeros(5)}, "damaged"),
        ({"bias1": np.full(147, np.nan)}, "damaged"),
        ({"card": "not JSON"}, "damaged"),
    ],
)
def test_a_wrong_model_is_refused(tmp_path, changes, message):
    np.savez(tmp_path / "model.npz", **version_1(**changes))
    with pytest.raises(UserError, match=message):
        Forecaster.load(tmp_path / "model.npz")


def test_a_pickle_is_never_run(tmp_path):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    np.savez(tmp_path / "inside.npz", **version_1(card=np.array(Trap())))
    (tmp_path / "whole.npz").write_bytes(pickle.dumps(Trap()))
    for name in ("inside.npz", "whole.npz"):
        with pytest.raises(UserError, match="damaged"):
            Forecaster.load(tmp_path / name)
    assert not (tmp_path / "ran").exists()


@given(at=st.integers(0, len(SHIPPED) - 1), cut=st.booleans())
def test_damage_is_reported_or_harmless(tmp_path_factory, at, cut):
    path = tmp_path_factory.mktemp("damaged") / "model.npz"
    path.write_bytes(SHIPPED[:at] + (b"" if cut else bytes([SHIPPED[at] ^ 1]) + SHIPPED[at + 1 :]))
    try:
        loaded = weights.load(path)
    except UserError:
        return
    np.testing.assert_equal(loaded.layers, weights.load(weights.SHIPPED).layers)


def test_what_is_not_a_file_is_named(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    for name, why in (("gone.npz", "No such file"), (".", "not a file"), ("pipe", "not a file")):
        with pytest.raises(UserError, match=f"{tmp_path}.*{why}"):
            Forecaster.load(tmp_path / name)
    with pytest.raises(UserError, match="cannot write"):
        weights.save(weights.load(weights.SHIPPED), tmp_path / "gone" / "model.npz")
