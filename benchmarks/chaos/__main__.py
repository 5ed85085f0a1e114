"""`python -m benchmarks.chaos DATA` runs the long trial, and fails if anything was lost."""

import argparse
import shutil
import sys
import tempfile
from pathlib import Path

from benchmarks.chaos.trial import trial
from tests.support.corpus import read_log

LOGS = """
    core-deepspeed-chat deepspeed-overflow-to-minimum-scale grpo-gpt2-chess-1 grpo-qwen15b-math-1
    grpo-qwen15b-math-2 hf-chatglm2-lora-1 icefall-zipformer-ssl-1 megatron-gpt2-1
    megatron-hang-then-nccl-timeout nanogpt-gpt2-1 sb3-ppo-game-1 search-r1-grpo-reward-collapse
    spinup-safetygym-2 swin-tiny-tumor-1 trl-grpo-kl-runaway-then-zero-reward trl-grpo-rho-sweep-1
    trl-grpo-unsloth-qwen3-1 verl-step-time-creep
"""

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("data", type=Path, help="the folder that holds corpus/ and cases/")
parser.add_argument("--kills", type=int, default=200)
parser.add_argument("--seed", type=int, default=0)
arguments = parser.parse_args()
logrotate = shutil.which("logrotate") or shutil.which("logrotate", path="/usr/sbin")
if not logrotate:
    sys.exit("logrotate is not installed")
logs = {name: read_log(arguments.data, name) for name in LOGS.split()}
folder = Path(tempfile.mkdtemp())
outcome = trial(logs, arguments.kills, arguments.seed, folder, logrotate)
print(f"{len(logs)} logs: {outcome}")
if outcome.faults:
    sys.exit(f"the logs and the state are kept in {folder}")
shutil.rmtree(folder)
