"""Reads the run files of Weights & Biases: the values that were logged, and the ending."""

import math
import re
from typing import Any

from monitor.core.events import JobStopped, TrackerEnded
from monitor.core.snapshot import stateful
from monitor.parse import limits
from monitor.parse.formats.base import FileFormat, Sink
from monitor.parse.formats.scalars import put_scalar
from monitor.parse.formats.values import EntryBuilder, parse_json
from monitor.parse.formats.wandb_records import MAGIC, RecordReader

#: Keys that hold the trainer's own step, best first, as their words.
_STEP_KEYS = (
    re.compile(r"(?:\w+ )?global steps?"),
    re.compile(r"(?:train(?:ing|er)? )?(?:step|iter|iteration)"),
)
_EXCEPTION = re.compile(r"^(?:\[rank\d+\]: )?[\w.]{0,120}(?:Error|Exception)\b.*", re.MULTILINE)
_INTERRUPTED = (255, 130)  # What W&B records for Ctrl-C, and what a shell does.
_LARGEST_STEP = 2**62


@stateful
class WandbFormat(FileFormat):
    """The captured console is a second copy of the values, so it only explains a failure."""

    def __init__(self, path: str, sink: Sink, previous: FileFormat | None) -> None:
        self.name, self._sink = "wandb", sink
        sink.source = "wandb"  # A resumed run continues in a new file.
        self._records = RecordReader()
        self._stderr = b""  # Its end, since the last values.
        self._own_step: int | None = None
        self._earlier_steps = 0  # Of past epochs, where the trainer's step starts again in each.
        #: By key: whether it first came with the trainer's step. A key keeps to one counter.
        self._has_own_step: dict[str, bool] = {}

    @staticmethod
    def sniff(head: bytes) -> bool:
        return head.startswith(MAGIC)

    def feed(self, piece: bytes) -> None:
        for record in self._records.feed(piece, self._sink):
            if record.HasField("history"):
                self._sink.count_lines(1)
                try:
                    self._history(record.history)
                except limits.SkippedError as error:
                    self._sink.unreadable(error.args[0])
            elif record.HasField("exit") and not record.exit.not_complete:
                self._exit(record.exit.code)
            elif record.HasField("preempting"):
                self._sink.event(JobStopped(reason="preempted"))
            for output in (record.output, record.output_raw):
                if output.line and not output.is_stdout:
                    self._stderr = (self._stderr + output.line)[-limits.KEPT_TEXT :]

    def _history(self, history: Any) -> None:
        data = {_key(item): _value(item) for item in history.item}
        # Of images and tables, whose sizes are no metrics.
        media = {key.removesuffix("/_type") for key in data if key.endswith("/_type")}
        entry = EntryBuilder(media_key="_type")
        entry.add_json(data)
        row = dict(zip(entry.keys, entry.numbers, strict=True))
        if len(row) > limits.KEYS:
            raise limits.SkippedError("many_keys")
        calls = row.get("_step", history.step.num)  # Of `log`, unless it was given a step.
        calls = int(calls) if abs(calls) < _LARGEST_STEP else -1
        time = row.get("_timestamp", 0.0)
        time = time if math.isfinite(time) else 0.0
        step_key = self._follow_step(row)
        self._stderr = b""
        for key in sorted(row):  # W&B writes them in any order.
            if key == step_key or key.startswith("_") or key.rpartition("/")[0] in media:
                continue
            own = self._has_own_step.get(key, step_key is not None)
            if len(self._has_own_step) < limits.KEYS:
                self._has_own_step[key] = own
            step = self._own_step if own and self._own_step is not None else calls
            put_scalar(self._sink, key, step, row[key], time)

    def _follow_step(self, row: dict[str, float]) -> str | None:
        """Take the trainer's own step from a row, and give its key."""
        config, found = self._sink.config, []
        for key, value in row.items():
            words, role = config.read_key(key)
            if role and role.role == "step" and key[0] != "_" and 0 <= value < _LARGEST_STEP:
                phrase = " ".join(words)
                ranks = [at for at, form in enumerate(_STEP_KEYS) if form.fullmatch(phrase)]
                found += [(rank, key) for rank in ([-1] if config.is_wanted(key) else ranks)]
        if not found:
            return None
        rank, key = min(found)
        step = int(row[key])
        if rank > 0:  # A file is one start of a job, so a step that goes back counts batches.
            if self._own_step is not None and step + self._earlier_steps < self._own_step:
                self._earlier_steps = self._own_step + (step == 0)
            step += self._earlier_steps
        self._own_step = step
        return key

    def _exit(self, code: int) -> None:
        stderr = self._stderr.decode(errors="replace")
        errors = _EXCEPTION.findall(stderr)
        if code == 0:
            self._sink.event(TrackerEnded(status="closed"))
        elif code in _INTERRUPTED or "KeyboardInterrupt" in stderr:
            self._sink.event(TrackerEnded(status="interrupted"))
        else:
            text = errors[-1] if errors else f"W&B recorded the exit code {code}"
            cause = "exception" if errors else "exit_code"
            self._sink.event(TrackerEnded(status="failed", cause=cause), None, text)


def _key(item: Any) -> str:
    return str(item.key or b"/".join(item.nested_key), errors="replace")


def _value(item: Any) -> object:
    if not (text := item.value_json or item.json):
        return next((getattr(item, k) for k in ("number", "integer") if item.HasField(k)), None)
    try:
        return float(text)
    except ValueError:
        return parse_json(text)
