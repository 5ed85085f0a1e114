"""Turns the values of an entry into a sample of the current record."""

import math

from monitor.events import TrainerRecognised
from monitor.parse.keys.schema import EntrySchema, KeyMatch
from monitor.parse.steps.progress import RunProgress
from monitor.parse.steps.selection import SignalSelector
from monitor.parse.steps.skips import Skips
from monitor.parse.steps.speed import BAR_TIER, Speedometer
from monitor.parse.trainers.base import Trainer
from monitor.signals import SIGNALS
from monitor.snapshot import stateful

_BAR_RATE = KeyMatch("throughput", "progress bar", BAR_TIER, smoothed=True)
_ANNOUNCED_SCALE = KeyMatch("loss_scale", "overflow message", BAR_TIER)
_MOST_SCHEMAS, _MOST_KEYS, _LONGEST_KEY = 256, 200, 80
#: Keys with no signal among them are listed once they have come this often.
_REGULAR = 3


@stateful
class Recorder:
    def __init__(self, progress: RunProgress) -> None:
        self._progress = progress
        self.bindings = SignalSelector(progress)
        self.skips = Skips(progress)
        self.speed = Speedometer()
        self.wants_clock = True  #: No key gives the speed.
        self.trainer: str | None = None
        self._trainer_standing = 0
        self._seen: dict[int, int] = {}
        self._keys: dict[str, None] = {}
        self._placing: set[str] = set()

    def record(
        self,
        source: str,
        leads: bool,
        schema: EntrySchema,
        values: dict[str, float],
        line: int | None,
        text: str,
        opens: bool,
        step: int | None = None,
    ) -> None:
        """`opens`: the entry began the record. A `step` puts the sample on an axis of its own."""
        progress, accept = self._progress, self.bindings.accept
        if self._seen.get(schema.digest, 0) < _REGULAR:
            self.note(schema, _REGULAR)
        kept = {}
        filled = progress.filled if step is None else ()
        for key_match in schema.matches:
            signal = key_match.signal
            if signal in values and accept(key_match, source, leads) and signal not in filled:
                kept[signal] = values[signal]
        if self.wants_clock or schema.paced:
            self._add_speed(source, leads, schema, values, kept, opens, step)
        if progress.owed and opens:
            scale = progress.owed.pop("loss_scale")
            if "loss_scale" not in kept and accept(_ANNOUNCED_SCALE, source, leads):
                kept["loss_scale"] = scale
        if "grad_norm" in kept and not math.isfinite(kept["grad_norm"]):
            self.skips.gradient(kept.get("loss", 0.0), line, text)
        if kept or opens:
            progress.sample(kept, line, text, step)

    def note(self, schema: EntrySchema, times: int = 1) -> None:
        """Remember the keys of an entry, and what they tell about the run."""
        seen = self._seen.get(schema.digest, 0)
        if seen >= _REGULAR:
            return
        if len(self._seen) >= _MOST_SCHEMAS:
            self._seen.clear()
        self._seen[schema.digest] = seen + times
        if seen + times < _REGULAR:
            return
        if schema.trainer:
            self.note_trainer(schema.trainer, by_keys=True)
        if schema.reinforcement and times > 1:
            self.bindings.note_reinforcement()
        for key in schema.keys:
            if len(self._keys) < _MOST_KEYS and len(key) <= _LONGEST_KEY:
                self._keys[key] = None
        placing = (key for role, key in schema.names.items() if role not in SIGNALS)
        self._placing.update(key for key in placing if key in self._keys)

    def note_trainer(self, trainer: Trainer, by_keys: bool) -> None:
        standing = 1 + by_keys + 2 * (by_keys and not trainer.library)
        standing += by_keys and trainer.scale_floor is None  # An engine is the least specific.
        if standing > self._trainer_standing:
            self.trainer, self._trainer_standing = trainer.name, standing
            self._progress.emit(TrainerRecognised(name=trainer.name))
        if trainer.scale_floor is not None:
            self.bindings.note_floor(trainer.scale_floor)

    def unused_keys(self) -> list[str]:
        used = {owner.key_match.key for owner in self.bindings.owners.values()} | self._placing
        return [key for key in self._keys if key not in used]

    def start_over(self) -> None:
        self.bindings.release()
        self.speed, self.wants_clock = Speedometer(), True
        self._seen, self._keys = {}, {}

    def _add_speed(
        self,
        source: str,
        leads: bool,
        schema: EntrySchema,
        values: dict[str, float],
        kept: dict[str, float],
        opens: bool,
        step: int | None,
    ) -> None:
        if self.wants_clock and ("throughput" in kept or "step_time" in kept):
            self.wants_clock = False
            self.bindings.release(derived_only=True)
        if "rate" in values:
            reading = (_BAR_RATE, values["rate"]) if opens else None
        elif (opens or schema.paced) and "step_time" not in kept:
            at = self._progress.step or 0 if step is None else step
            reading = self.speed.read(at, schema.names, values, exact=opens)
        else:
            return
        if reading is None or not (self.wants_clock or reading[0].signal == "step_time"):
            return
        key_match, speed = reading
        if (
            self.bindings.accept(key_match, source, leads)
            and key_match.signal not in self._progress.filled
        ):
            kept[key_match.signal] = speed
