"""What a job's processes ask of Yama. A preloaded `prctl` shows that on a kernel that has none."""

import os
import subprocess
import sys

import pytest

from monitor.launch.tracing import traceable

SHOWS_CALLS = """
#include <stdio.h>
int prctl(int option, long value) { return dprintf(1, "%x %ld\\n", option, value) < 0; }
"""
FAMILY = """
import os, subprocess, sys
subprocess.run([sys.executable, "-c", "import os; os.fork() and os.wait()"])
print(any("traceable" in path for path in sys.path))
"""


@pytest.mark.parametrize(("more", "tracer"), [({}, 77), ({"SLURM_STEP_ID": "0"}, -1)])
def test_each_descendant_names_the_tracer_and_keeps_its_own_start_up(
    program, tmp_path, more, tracer
):
    compiling = [program("gcc"), "-shared", "-fPIC", "-o", tmp_path / "shows.so", "-xc", "-"]
    subprocess.run(compiling, input=SHOWS_CALLS.encode(), check=True)
    (tmp_path / "sitecustomize.py").write_text("print('theirs', flush=True)")
    env = {"LD_PRELOAD": str(tmp_path / "shows.so"), "PYTHONPATH": str(tmp_path), **more}
    env = os.environ | env | traceable(env, 77)
    said = subprocess.check_output([sys.executable, "-c", FAMILY], env=env, text=True)
    call = f"59616d61 {tracer}"
    assert said.splitlines() == [call, "theirs", call, "theirs", call, "False"]


def test_a_python_with_no_start_up_of_its_own_says_nothing():
    done = subprocess.run([sys.executable, "-c", ""], env=os.environ | traceable({}, 1), stderr=-1)
    assert (done.returncode, done.stderr) == (0, b"")
