import pytest

from monitor.launch.command import job_name, output_paths
from monitor.launch.walk import walk


@pytest.mark.parametrize(
    ("command", "name"),
    [
        ("python -u src/train.py --config a.py", "train"),
        ("python -m torch.distributed.run --nproc 2 sft.py", "sft"),
        ("python -m verl.trainer.main_ppo reward.path=score.py", "verl.trainer.main_ppo"),
        ("/usr/bin/make train", "make"),
    ],
)
def test_a_job_is_named_after_its_script(command, name):
    assert job_name(command.split()) == name


def test_outputs_are_told_from_inputs():
    command = (
        "t --output_dir /o --data_dir /d --log-dir=logs --resume /r trainer.root=/h data.path=/p"
    )
    assert output_paths(command.split(), "/w") == {"/w", "/o", "/w/logs", "/h"}


def test_a_huge_folder_is_not_listed_to_its_end_and_hides_nothing_beside_it(tmp_path):
    (tmp_path / "images").mkdir()
    for number in range(3000):
        (tmp_path / "images" / str(number)).touch()
    (tmp_path / "out/a/b").mkdir(parents=True)
    (tmp_path / "out/a/b/metrics.csv").touch()
    paths = [path for path, _ in walk([str(tmp_path)], 0, 60)]
    assert str(tmp_path / "out/a/b/metrics.csv") in paths
    assert len(paths) < 1100
