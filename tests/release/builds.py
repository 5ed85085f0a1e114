"""The released commits and the working tree, each installed in an environment of its own."""

import fcntl
import os
import site
import subprocess
import sysconfig
import venv
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from tests.support.daemon import Watch

#: Every released commit, oldest first. Every test in this folder runs against each.
RELEASES = ["5027cec"]
ROOT = Path(__file__).parents[2]


def run(*command, **options):
    """What a command prints. It must succeed."""
    done = subprocess.run([*map(str, command)], capture_output=True, timeout=300, **options)
    assert done.returncode == 0, (done.stdout + done.stderr).decode(errors="replace")
    return done.stdout


def environment(**added):
    """Ours, less what would change settings, the look of help, or which code is imported."""
    dropped = ("RUNVITALS_", "PYTHON", "TYPER_", "STATE_DIRECTORY", "GITHUB_ACTIONS")
    kept = {k: v for k, v in os.environ.items() if not (k.startswith(dropped) or "COLOR" in k)}
    return kept | {"OPENBLAS_NUM_THREADS": "1", "NO_PROXY": "127.0.0.1"} | added


@dataclass(frozen=True)
class Build:
    home: Path
    source: Path

    @property
    def packages(self):
        return Path(sysconfig.get_path("purelib", "venv", {"base": str(self.home)}))

    def runvitals(self, *arguments, cwd, **variables):
        return subprocess.run(
            [self.home / "bin/runvitals", *map(str, arguments)],
            cwd=cwd,
            env=environment(**variables),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=120,
        )

    def python(self, *arguments, cwd):
        return run(self.home / "bin/python", *arguments, cwd=cwd, env=environment())

    def watch(self, folder, *arguments, **variables):
        """A daemon on a free loopback port, with its default state folder below `folder`."""
        daemon = Watch(self.home / "bin/runvitals", folder, *arguments)
        ours = {"RUNVITALS_LISTEN": "127.0.0.1:0", "RUNVITALS_INTERVAL": "0.05"}
        daemon.env = environment(XDG_STATE_HOME=str(folder / "state"), **ours | variables)
        return daemon


def in_history(commit):
    try:
        run("git", "-C", ROOT, "cat-file", "-e", f"{commit}^{{commit}}")
    except (AssertionError, OSError):
        return False
    return True


def install(folder, commit=None):
    """A commit, or the working tree. Of processes that share `folder`, only the first installs."""
    home = folder / (commit or "today")
    build = Build(home, home / "source" if commit else ROOT)
    home.mkdir(parents=True, exist_ok=True)
    with (home / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if (home / "installed").exists():
            return build
        if commit:
            build.source.mkdir(exist_ok=True)
            run("tar", "-xC", build.source, input=run("git", "-C", ROOT, "archive", commit))
        venv.create(home, symlinks=True)
        # Dependencies are borrowed from this environment. Its link to the checkout is not followed.
        (build.packages / "borrowed.pth").write_text("\n".join(site.getsitepackages()))
        offline = ["--no-deps", "--no-index", "--no-build-isolation", "--ignore-installed"]
        build.python("-m", "pip", "install", *offline, build.source, cwd=home)
        (home / "installed").touch()
    return build


def ask_each(builds, question, folder):
    """Call `question(build, folder)` for all builds at once, each with a new folder."""
    folders = [folder / build.home.name for build in builds]
    for each in folders:
        each.mkdir()
    with ThreadPoolExecutor() as pool:
        return list(pool.map(question, builds, folders))
