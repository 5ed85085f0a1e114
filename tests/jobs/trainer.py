"""trainer.py SECONDS kill|exit|fail|hang [--no-plan] [--append|--hold FILE]: logs steps."""

import itertools
import os
import sys
import time

seconds, ending, *options = sys.argv[1:]
plan = "" if "--no-plan" in options else "/100000"
if "--hold" in options:
    sys.stdout = open(options[-1], "w", buffering=1)  # noqa: SIM115
for step in itertools.count(1):
    # However late a busy machine lets the daemon look, the job is still there to be seen.
    if step >= float(seconds) * 10 and not os.path.exists("../unseen"):
        break
    line = f"step {step}{plan} loss {2 + 1 / step:.4f}\n"
    if "--append" in options:
        with open(options[-1], "a") as log:
            log.write(line)
    else:
        sys.stdout.write(line)
    time.sleep(0.1)
if ending == "kill":
    os.kill(os.getpid(), 9)
if "--hold" in options:
    sys.stdout.close()
if ending == "hang":
    time.sleep(120)
sys.exit(3 if ending == "fail" else 0)
