import warnings

import numpy as np
import pytest

from monitor.errors import UserError
from monitor.forecast import Forecaster, weights
from monitor.forecast.features import LEADS
from monitor.forecast.train import examples, simulated_curves

torch = pytest.importorskip("torch")

from monitor.forecast.train.network import Network  # noqa: E402
from monitor.forecast.train.training import Device, TrainingConfig, find_device, train  # noqa: E402

pytestmark = pytest.mark.slow

SMALL = Device(batch=128)


def sawtooth_runs(count):
    """Curves like none that is simulated."""
    rng = np.random.default_rng(0)
    return [[np.arange(300) % 23 + rng.normal(0, 0.2, 300)] for _ in range(count)]


def test_numpy_and_torch_agree():
    model, rng = Forecaster.load(), np.random.default_rng(0)
    inputs = examples.sample(examples.made_up(rng), 256, rng).inputs.astype(float)
    theirs = Network.of(model.weights).double()(torch.from_numpy(inputs)).detach().numpy()
    assert np.abs(model.outputs(inputs, len(LEADS)) - np.sort(theirs)).max() < 1e-6


def test_a_short_run_lowers_the_loss_and_reports_its_progress():
    reported = {}
    model = train(
        [],
        TrainingConfig(150),
        SMALL,
        progress=lambda stage, *amount: reported.update({stage: amount}),
    )
    assert model.card["loss"] < 0.92 * model.card["first_loss"]
    assert reported["Training"] == (150, 150)


def test_a_seed_repeats():
    first, again, other = (
        train([], TrainingConfig(3, seed), SMALL).layers[0][0] for seed in (1, 1, 2)
    )
    assert (first == again).all()
    assert (first != other).any()


def test_fine_tuning_learns_a_teams_own_curves():
    shipped = weights.load(weights.SHIPPED)
    card = train(sawtooth_runs(5), TrainingConfig(100), SMALL, shipped).card
    assert (card["training_runs"], card["validation_runs"]) == (4, 1)
    assert card["loss"] < 0.8 * card["first_loss"]


def test_fine_tuning_that_only_does_harm_keeps_the_model(monkeypatch):
    monkeypatch.setattr("monitor.forecast.train.training._TUNING_RATE", 1000.0)
    shipped = weights.load(weights.SHIPPED)
    tuned = train(sawtooth_runs(2), TrainingConfig(5), SMALL, shipped)
    assert tuned.card["kept_step"] == 0
    np.testing.assert_equal(tuned.layers, shipped.layers)


@pytest.mark.parametrize("precision", [torch.bfloat16, torch.float16])
def test_mixed_precision_learns_too(precision):
    """The code that CUDA takes, loss scaling included, but on the CPU."""
    card = train([], TrainingConfig(25), Device(batch=64, precision=precision)).card
    assert card["loss"] < card["first_loss"]


@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA device")
def test_cuda_trains_a_model_that_numpy_runs(tmp_path):
    model = train(sawtooth_runs(5), TrainingConfig(100), find_device("auto"))
    assert model.card["device"] == torch.cuda.get_device_name()
    assert model.card["loss"] < 0.9 * model.card["first_loss"]
    weights.save(model, tmp_path / "model.npz")
    assert np.isfinite(Forecaster.load(tmp_path / "model.npz").predict(range(20))).all()


@pytest.mark.skipif(torch.cuda.is_available(), reason="there is a CUDA device")
def test_without_cuda_auto_is_the_cpu_and_cuda_is_an_error():
    assert find_device("auto").kind == "cpu"
    with pytest.raises(UserError, match=r"--device cuda: .*CUDA.*--device cpu"):
        find_device("cuda")


@pytest.mark.parametrize(
    ("count", "share", "held"), [(10, 0.2, 2), (2, 0.01, 1), (2, 0.99, 1), (1, 0.2, 0), (5, 0, 0)]
)
def test_validation_holds_out_whole_runs(count, share, held):
    runs = [[np.full(40, run), np.full(50, run)] for run in range(count)]
    seen, held_out = examples.split(runs, share, np.random.default_rng(0))
    assert len(held_out) == held
    assert sorted(map(id, seen + held_out)) == sorted(map(id, runs))


def test_targets_are_the_points_after_the_window():
    inputs, targets = examples.sample(iter([np.arange(40.0)]), 32, np.random.default_rng(0))
    last, before = np.sinh(inputs[:, 23]), np.sinh(inputs[:, 22])
    assert np.sinh(targets[:, 0]) == pytest.approx(2 * last - before, rel=1e-4)
    assert np.isnan(targets[:, -1]).all()


@pytest.mark.filterwarnings("error")
def test_odd_curves_give_finite_examples():
    run = examples.usable(
        {
            "loss": [1e308, -1e308, np.nan, 0.0] * 50,
            "reward": [0.0] * 99 + [1.0],
            "kl": [0.5] * 100,
            "entropy": range(31),
            "loss_scale": range(100),
        }
    )
    assert list(map(len, run)) == [150, 100]
    rng = np.random.default_rng(0)
    inputs, targets = examples.sample(examples.drawn([run], rng, vary=True), 640, rng)
    assert np.isfinite(inputs).all()
    assert not np.isinf(targets).any()


@pytest.mark.parametrize("family", dict.fromkeys(simulated_curves.FAMILIES))
@pytest.mark.filterwarnings("error")
def test_simulated_curves_are_finite_and_mostly_vary(family):
    rng = np.random.default_rng(0)
    made = np.array([family(rng, 200) for _ in range(200)])
    assert np.isfinite(made).all()
    assert (np.ptp(made, axis=1) > 0).mean() > 0.9


@pytest.mark.parametrize("wanted", ["auto", "cuda"])
@pytest.mark.parametrize("cause", ["no kernel image is available", "The NVIDIA driver is too old"])
def test_a_gpu_that_cannot_be_used_is_named(wanted, cause, monkeypatch):
    """With stand-ins for what torch does on a GPU, or with a driver, that is too old."""

    def is_available():
        if "driver" in cause:
            warnings.warn(f"CUDA initialization: {cause}. Please update it", stacklevel=1)
        return "driver" not in cause

    def ones(*size, device):
        raise RuntimeError(f"CUDA error: {cause}\nMore lines")

    monkeypatch.setattr(torch.cuda, "is_available", is_available)
    monkeypatch.setattr(torch, "ones", ones)
    with pytest.raises(UserError, match=rf"cannot use this GPU: .*{cause}\. Install.*--device cpu"):
        find_device(wanted)
    assert find_device("cpu").kind == "cpu"
