"""Makes records of values that come alone."""

from monitor.parse.keys.schema import EntrySchema
from monitor.parse.steps.progress import RunProgress
from monitor.parse.steps.recorder import Recorder
from monitor.snapshot import stateful


@stateful
class Scalars:
    """Makes records of the scalars of all of a run's event files."""

    def __init__(self, progress: RunProgress, recorder: Recorder) -> None:
        self._progress, self._recorder = progress, recorder
        self._last: dict[str, tuple[str, int]] = {}  # By signal: its tag and latest step.
        self._leader: str | None = None

    def take(self, source: str, schema: EntrySchema, values: dict[str, float], leads: bool) -> None:
        """`leads`: no other file of the run counts its steps."""
        progress, recorder = self._progress, self._recorder
        (tag,), step, stamp = schema.keys, int(values.pop("step")), values.pop("stamp")
        matches = [c for c in schema.matches if recorder.bindings.accept(c, source, leads)]
        if not matches:
            recorder.note(schema)
            return
        signal = matches[0].signal
        known, last = self._last.get(signal, (tag, -1))
        if known != tag:
            last = -1
            if signal == self._leader:  # The steps so far may have been another kind of count.
                progress.forget_records()
        if leads and step < last:
            progress.new_attempt(None)
            recorder.speed.restart()
            self._last.clear()
        self._last[signal] = tag, step
        if step == last:
            return
        self._leader = self._leader or signal
        ahead = not progress.attempt_records or step > (progress.step or 0)
        opens = leads and (ahead or signal in progress.filled)
        if opens:
            progress.open_record(step)
            values["stamp"] = stamp
        recorder.record(source, leads, schema, values, None, "", opens, step)
