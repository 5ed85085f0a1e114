"""The text of simulated runs, step by step."""

from monitor.simulate.trainers import by_step

FATAL = b"[rank0] Watchdog caught collective operation timeout: WorkNCCL(SeqNum=7)\n"
TRACEBACK = b'Traceback (most recent call last):\n  File "train.py", line 9\nKeyError: 7\n'


def each_step(trainer, count, **options):
    for lines in by_step(trainer, count, **options):
        yield "".join(f"{line}\n" for line in lines).encode()


def steps(trainer="jsonl", count=300, **options):
    return list(each_step(trainer, count, **options))


HEALTHY = steps()
#: Its reward collapses at step 100, and is back at step 160.
COLLAPSE = steps(failure="reward_collapse", onset=100, until=160)
