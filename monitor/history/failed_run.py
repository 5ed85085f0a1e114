"""A run that has failed, and the command that would start it again."""

import os
import shlex
import socket
from typing import NamedTuple

from monitor.core.formatting import clock, counted, hours, printable
from monitor.core.model import Incident
from monitor.core.redaction import HIDDEN
from monitor.reports.failures import cause_of
from monitor.reports.report import CHECKPOINT_MARK, RunReport

#: By a crash's `restart`, or else by the alert's kind. What else has failed is the learning.
_RESTART = {
    "no": "a restart will not help until something is changed",
    "elsewhere": "restart it on another machine",
    "once": "restart it once",
    "yes": "restart it",
    "stall": "restart it",
}


class FailedRun(NamedTuple):
    run: RunReport
    failure: Incident
    #: When its command was started again, which leaves nothing to do.
    relaunched_at: float | None

    @property
    def heading(self) -> str:
        run = self.run
        end = f"{run.status} at {clock(run.ended_at)}" if run.ended_at else f"still {run.status}"
        return f"{run.run}: {cause_of(self.failure)}, {end} {self.host_and_loss}"

    @property
    def host_and_loss(self) -> str:
        run = self.run
        gpus = f" on {counted(run.gpus, 'GPU')}" if run.gpus else ""
        loss = f"; {hours(run.lost_seconds)}{gpus} lost" if run.lost_seconds else ""
        return f"on {host_of(run, self.failure)}{loss}"

    @property
    def next_step(self) -> str:
        """What is to be done with `command`."""
        run, cause = self.run, self.failure.cause
        if self.relaunched_at:
            return f"It was started again at {clock(self.relaunched_at)}."
        key = cause.restart if cause else self.failure.kind
        advice = _RESTART.get(key, "find the cause before you restart it")
        advice = advice.capitalize() if run.ended_at else f"Stop it first; {advice}"
        if not run.command:
            advice += ". Its command is not known"
        elif run.run_options is None and run.command[0] != "sbatch":
            advice += ". Redirect its output as before, so that it is watched"
        return f"{advice}. {self._checkpoint}"

    @property
    def command(self) -> str:
        """For a shell, on one line."""
        run = self.run
        if self.relaunched_at or not run.command:
            return ""
        there = f"cd {quoted(run.folder)} && " if run.folder else ""
        watcher = [] if run.run_options is None else ["runvitals", "run", *run.run_options, "--"]
        words = watcher + run.command + resume_words(run, usable_checkpoint(run))
        return there + " ".join(map(quoted, words))

    @property
    def _checkpoint(self) -> str:
        run = self.run
        if run.checkpoint and not usable_checkpoint(run):
            return f"Its checkpoint no longer exists: {quoted(run.checkpoint)}"
        if not (name := quoted(run.checkpoint) if run.checkpoint else self.failure.checkpoint):
            return "No checkpoint is known."
        if run.command and not resume_words(run, run.checkpoint):
            return f"Checkpoint: {name} (the command does not name it: add your trainer's flag)"
        return f"Checkpoint: {name}"


def usable_checkpoint(run: RunReport) -> str | None:
    """None if it is known to be gone. The files of another machine or a container are not seen."""
    path, here = run.checkpoint or "", socket.gethostname()
    is_local = (run.host or here).partition(".")[0] == here.partition(".")[0]
    if is_local and os.path.isabs(path) and HIDDEN not in path:
        try:
            os.stat(path)
        except FileNotFoundError:
            folder = printable(run.folder or os.path.dirname(path))  # As redaction spells `path`.
            return None if os.path.isdir(folder) else path
        except (OSError, ValueError):
            pass
    return run.checkpoint


def resume_words(run: RunReport, checkpoint: str | None) -> list[str]:
    """Those of `--resume-with`, unless they need a checkpoint and there is none."""
    if checkpoint:
        return [word.replace(CHECKPOINT_MARK, checkpoint) for word in run.resume_with]
    return [] if any(CHECKPOINT_MARK in word for word in run.resume_with) else run.resume_with


def host_of(run: RunReport, failure: Incident) -> str:
    return (failure.cause and failure.cause.host) or run.host or run.labels.get("instance", "")


def quoted(word: str) -> str:
    """As one word of a shell. What cannot be shown is spelt out, as bash and zsh read it."""
    if word == printable(word):
        return shlex.quote(word)
    data = word.encode(errors="surrogateescape")
    spelt = (chr(it) if 32 <= it < 127 and it not in b"\\'!" else f"\\x{it:02x}" for it in data)
    return f"$'{''.join(spelt)}'"
