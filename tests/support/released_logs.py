"""The logs that the states in `tests/daemon/released` were made from. Never change their bytes."""

FATAL = b"[rank0] Watchdog caught collective operation timeout: WorkNCCL(SeqNum=7)\n"


def losses(first, last, nan=False, form="step {} loss {}\n"):
    values = ((n, "nan" if nan else f"{2 + n * n % 97 / 400:.4f}") for n in range(first, last + 1))
    return "".join(form.format(*each) for each in values).encode()


def rows(first, last, nan=False):
    return losses(first, last, nan, "{},{}\n")


def kl(first, last, value):
    return "".join(
        f"step {n} reward {n / 100} kl {value * (1 + n % 3 / 50):.3f}\n"
        for n in range(first, last + 1)
    ).encode()


_NAN = losses(1, 50) + losses(51, 60, nan=True)
#: By file: what was written, piece by piece. The release caught up after each.
LOGS = {
    "told.log": [_NAN],
    "over.log": [_NAN, losses(61, 160)],
    "job/train.log": [_NAN],
    "job/history.csv": [b"step,loss\n" + rows(1, 50) + rows(51, 60, nan=True)],
    "owed.log": [losses(1, 50), b"", losses(51, 60, nan=True)],
}
#: These were answered after their first piece, or muted before it.
ANSWERED_LOGS = {
    "acked.log": [kl(1, 60, 0.2) + kl(61, 80, 2)],
    "muted.log": [_NAN],
    "false.log": [_NAN],
    "dead.log": [losses(1, 60) + FATAL],
    "hidden.log": [_NAN, losses(61, 160) + losses(161, 170, nan=True)],
    "worse.log": [kl(1, 60, 0.2) + kl(61, 80, 2), kl(81, 100, 5000)],
}
