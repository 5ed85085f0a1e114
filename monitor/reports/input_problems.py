"""Why a run is not being judged, and what to do about it: the same under `scan` and `watch`."""

import errno
import os

from monitor.core.naming import is_source
from monitor.core.signals import SIGNALS
from monitor.parse import limits
from monitor.parse.decode.encodings import GZIP_MAGIC
from monitor.parse.file_types import is_binary
from monitor.parse.formats.tensorboard import TensorBoardFormat
from monitor.parse.formats.tfrecord import HEADER_BYTES
from monitor.parse.formats.wandb_records import MAGIC as WANDB_MAGIC
from monitor.reports.report import InputProblem, RunReport

_KEYS_SHOWN = 8
#: How the faults of a path end when nothing is there.
_NOT_THERE = (
    *map(os.strerror, (errno.ENOENT, errno.ENOTDIR)),
    "file matches",
    "no log file in this folder",
    "the file is gone",
)
_EXPLAIN = "Run `runvitals scan --explain` on the file to see why its lines and keys were refused."
_MAP = "Map one of its keys to a signal in the config, as in `signals: {loss: KEY}`."


def path_problem(fault: str, live: bool) -> InputProblem:
    """`fault` is a line such as `a.log: Permission denied`."""
    if fault.endswith(_NOT_THERE):
        advice = "Check the path; a relative one starts where runvitals was started."
        later = " If the job has yet to start, its log will be read once it appears."
        return InputProblem("not found", fault, (advice + later * live,))
    denied = fault.endswith(tuple(map(os.strerror, (errno.EACCES, errno.EPERM))))
    advice = "Let the user who runs runvitals read the file and its folders."
    return InputProblem("not read", fault, (advice,) * denied)


def stepless_problem(
    report: RunReport,
    trainer: str | None,
    empty: bool,
    live: bool,
    head: bytes = b"",
    tracked: bool = False,
) -> InputProblem:
    """For a log in which no step was recognised. `head` is its beginning, if that is at hand."""
    if empty:
        advice = (
            "Check that the job has started and writes to this file. "
            "Python holds its output back unless `PYTHONUNBUFFERED=1` is set."
        )
        return InputProblem("empty", "The log is empty.", (advice,))
    if not tracked and (why := _why_no_text(report, head)):
        advice = "Name the job's console log or its metrics file instead, or the folder with both."
        script = "To start a script and watch it, use `runvitals run -- python SCRIPT`."
        tips = (advice, script) if is_source(report.path or "") else (advice,)
        return InputProblem("unknown format", f"{why[0].upper()}{why[1:]}.", tips)
    if trainer and live:
        return InputProblem("starting", f"It looks like {trainer}, before its first step.")
    if trainer:
        return InputProblem(
            "no steps",
            f"It looks like {trainer}, but has no training step.",
            ("Look at the end of the log for why the job did not get that far.", _EXPLAIN),
        )
    doubt = "is still starting" if live else "never reached one"
    return InputProblem(
        "no steps",
        f"No training step is recognised: the job {doubt}, or its format is unknown.",
        (_EXPLAIN, _MAP) if report.unused_keys else (_EXPLAIN,),
    )


def signal_problem(report: RunReport) -> InputProblem | None:
    """For a log with steps. A learning rate is set, not measured, so it shows no failure."""
    if not report.records or report.signals.keys() - {"learning_rate"}:
        return None
    summary = "It has steps but no known signal, such as a loss, so a divergence would be missed."
    return InputProblem("no signal", summary, (_MAP, _EXPLAIN))


def live_problem(
    report: RunReport, trouble: str | None, trainer: str | None, empty: bool, tracked: bool = False
) -> InputProblem | None:
    """`trouble` is why its files cannot be read, or None until they are read to their end."""
    running = report.status in ("running", "stalled")
    if trouble and running:
        return path_problem(trouble, live=True)
    if report.records or report.status == "crashed":  # A crash is reason enough to have no step.
        return signal_problem(report)
    if trouble is None:
        return InputProblem("reading", "It has not been read as far as its first step yet.")
    return stepless_problem(report, trainer, empty, live=running, tracked=tracked)


def is_empty(report: RunReport, head: bytes) -> bool:
    return not (head.strip() or report.unused_keys or report.skipped_input)


def why_unread(report: RunReport, head: bytes) -> str:
    """What `scan` says of a log without steps, in one line that may name its keys."""
    if why := "the file is empty" if is_empty(report, head) else _why_no_text(report, head):
        return why
    why = "no training steps recognised"
    if skipped := ", ".join(map(limits.explain, report.skipped_input)):
        why += f" (skipped: {skipped})"
    if keys := report.unused_keys[:_KEYS_SHOWN]:
        signals = ", ".join(list(SIGNALS)[:3])
        why += f"; it has the keys {', '.join(keys)}: map one to {signals}, ... under `signals:`"
    return f"{why}; `scan --explain` shows why"


def _why_no_text(report: RunReport, head: bytes) -> str:
    if is_source(report.path or ""):
        return "by its name, it is code, settings or a document, and it has no run of steps"
    if head and TensorBoardFormat.sniff(head[:HEADER_BYTES]):
        has_values = report.unused_keys or report.skipped_input
        return "" if has_values else "a TensorBoard file with no scalars of training steps"
    looks_binary = is_binary(head) and not (report.unused_keys or head.startswith(WANDB_MAGIC))
    if not (looks_binary or "binary" in report.skipped_input):
        return ""
    if head.startswith(GZIP_MAGIC):
        return limits.explain("bad_gzip") if "bad_gzip" in report.skipped_input else ""
    return limits.explain("binary")
