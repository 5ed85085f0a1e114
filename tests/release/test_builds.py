"""The other tests mean something only if each process runs the code that it stands for."""

import re
from pathlib import Path

from tests.release.builds import ROOT, run


def loaded(build, folder):
    """The files of ours that the daemon imports, by their path below its packages."""
    with build.watch(folder, "logs", PYTHONVERBOSE="1") as daemon:
        daemon.start()
        named = re.findall(r"(?:matches|code object from) (/\S+\.py)\b", daemon.output)
    packages = {path.name for path in build.packages.iterdir() if path.is_dir()} - {"__pycache__"}
    ours = [path for path in map(Path, named) if packages & {*package_of(path)}]
    assert len(ours) > 20
    assert [path for path in ours if not path.is_relative_to(build.packages)] == []
    return {path.relative_to(build.packages): path.read_bytes() for path in ours}


def package_of(path):
    """The name of the outermost package that holds a file, in a list that may be empty."""
    return [folder.name for folder in path.parents if (folder / "__init__.py").exists()][-1:]


def test_each_daemon_runs_its_own_code(both, release):
    released, today = both(loaded)
    commit = release.home.name
    for path, text in released.items():
        assert text == run("git", "-C", ROOT, "show", f"{commit}:{path}"), path
    for path, text in today.items():
        assert text == (ROOT / path).read_bytes(), path
