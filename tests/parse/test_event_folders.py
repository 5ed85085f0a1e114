"""The sub-folders of a TensorBoard run."""

import pytest
from tensorboardX import SummaryWriter
from tensorboardX.proto.event_pb2 import Event

from monitor import scan
from monitor.core.events import JobFinished
from tests.parse.files import framed, scalar
from tests.support.logs import read


def write(folder, tag=None, value=1.0, suffix=""):
    folder.mkdir(parents=True, exist_ok=True)
    records = [scalar(tag, step, value) for step in range(1, 11)] if tag else []
    version = framed(Event(file_version="brain.Event:2"))
    (folder / f"events.out.tfevents.1.host{suffix}").write_bytes(version + b"".join(records))


def losses(folder):
    report = scan(folder)
    assert report.errors == report.ignored == []
    signals = {run.run: (run.signals["loss"], run.attempts) for run in report.runs}
    return {name: (loss.count, loss.last, attempts) for name, (loss, attempts) in signals.items()}


def test_curves_and_hparams_of_the_real_writer_are_one_run(tmp_path):
    with SummaryWriter(str(tmp_path / "job")) as writer:
        for step in range(1, 11):
            writer.add_scalars("loss", {"val": 9.0, "train": 1.0}, step)
        writer.add_hparams({"lr": 0.1}, {"loss": 5.0})
    assert losses(tmp_path) == {"job": (10, 1.0, 1)}


def test_torch_joins_the_tag_and_the_curve_in_one_name(tmp_path):
    write(tmp_path / "job")
    write(tmp_path / "job/loss_eval", "loss", 9.0)
    write(tmp_path / "job/loss_train", "loss")
    assert losses(tmp_path) == {"job": (10, 1.0, 1)}


@pytest.mark.parametrize(("validation", "suffix"), [("validation", ".v2"), ("eval", "")])
def test_a_validation_folder_feeds_no_training_signal(tmp_path, validation, suffix):
    write(tmp_path / "job/train", "epoch_loss", suffix=suffix)
    write(tmp_path / "job" / validation, "epoch_loss", 9.0, suffix)
    assert losses(tmp_path) == {"job": (10, 1.0, 1)}


def test_other_folders_stay_runs_of_their_own(tmp_path):
    names = ["sweep", "sweep/trial-1", "sweep/1700000000.5", "test", "train", "loss_ablation"]
    for name in names:
        write(tmp_path / name, "loss")
    assert losses(tmp_path) == dict.fromkeys(names, (10, 1.0, 1))


def test_only_the_trainers_summary_is_an_ending():
    steps = [scalar(f"train/{key}", n, 1) for n in (1, 2) for key in ("loss", "train_runtime")]
    assert read(*steps).events(JobFinished) == []
    assert len(read(*steps, scalar("train/total_flos", 2, 1e9)).events(JobFinished)) == 1
