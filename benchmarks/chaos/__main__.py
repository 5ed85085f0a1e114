"""`python -m benchmarks.chaos DATA` runs trial after trial, and fails if anything was lost."""

import argparse
import random
import shutil
import sys
import tempfile
from collections import Counter
from dataclasses import asdict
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
#: Of each trial. With more logs, a daemon would be killed before it had read them again.
KILLS_EACH, LOGS_EACH = 50, 6

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("data", type=Path, help="the folder that holds corpus/ and cases/")
parser.add_argument("--kills", type=int, default=200)
parser.add_argument("--seed", type=int, default=0, help="of the first trial")
arguments = parser.parse_args()
logrotate = shutil.which("logrotate") or shutil.which("logrotate", path="/usr/sbin")
if not logrotate:
    sys.exit("logrotate is not installed")
names, total = LOGS.split(), Counter()
for seed, done in enumerate(range(0, arguments.kills, KILLS_EACH), arguments.seed):
    chosen = random.Random(seed).sample(names, LOGS_EACH)
    logs = {name: read_log(arguments.data, name) for name in chosen}
    folder, kills = Path(tempfile.mkdtemp()), max(min(arguments.kills - done, KILLS_EACH), 2)
    counts = asdict(trial(logs, kills, seed, folder, logrotate))
    faults, job_events = counts.pop("faults"), counts.pop("job_events")
    total.update(counts | job_events)
    print(f"seed {seed}: {counts | job_events}", *faults, sep="\n", flush=True)
    if faults:
        sys.exit(f"the logs, the state and story.txt are kept in {folder}")
    shutil.rmtree(folder)
print(f"in all: {dict(total)}")
