"""Installed outside the checkout, runvitals has its rules, its model and its pages."""

import os
import shutil
import site
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


def run(*command, **options):
    done = subprocess.run([*map(str, command)], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def wheel(folder, program):
    run(sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder, cwd=ROOT)
    (built,) = folder.glob("*.whl")
    return built


def git_url(folder, program):
    """A repository of the files as they are now, committed or not."""
    for name in ("monitor", "runvitals", "rules"):
        shutil.copytree(ROOT / name, folder / name)
    for name in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(ROOT / name, folder)
    git = [program("git"), "-C", folder, "-c", "user.name=test", "-c", "user.email=test@localhost"]
    for command in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "All"]):
        run(*git, *command)
    return f"git+{folder.as_uri()}"


@pytest.mark.parametrize("source", [wheel, git_url])
def test_the_installed_command_passes_the_end_to_end_test(source, program, shared, tmp_path):
    home = tmp_path / "venv"
    venv.create(home)
    packages = Path(sysconfig.get_path("purelib", "venv", {"base": str(home)}))
    # Dependencies are borrowed from this environment. Its link to the checkout is not followed.
    (packages / "borrowed.pth").write_text("\n".join(site.getsitepackages()))
    python, command = home / "bin/python", home / "bin/runvitals"
    offline = ["--no-deps", "--no-index", "--no-build-isolation", "--ignore-installed"]
    run(python, "-m", "pip", "install", *offline, source(tmp_path / "src", program), cwd=tmp_path)
    place = run(python, "-c", "import monitor; print(monitor.__file__)", cwd=tmp_path)
    assert Path(place.strip()).is_relative_to(packages)
    code = "import runvitals as r; r.forecast.Forecaster, r.errors.UserError; print(r.__file__)"
    assert Path(run(python, "-c", code, cwd=tmp_path).strip()).is_relative_to(packages)

    assert run(command, "check", cwd=tmp_path).endswith("OK\n")  # It loads the model.
    (tmp_path / "a.log").write_text("step 1 loss 2\nstep 2 loss 1\n")
    run(command, "scan", "a.log", "--html", "a.html", cwd=tmp_path)
    assert "<svg" in (tmp_path / "a.html").read_text()
    env = os.environ | {"RUNVITALS_TEST_COMMAND": str(command)}
    test = ["-p", "no:cacheprovider", "--basetemp", tmp_path / "e2e", "tests/test_end_to_end.py"]
    assert "1 passed" in run(sys.executable, "-m", "pytest", *test, cwd=ROOT, env=env)
