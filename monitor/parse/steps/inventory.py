"""The keys that a run logs regularly, and the trainer that they show it to be."""

from monitor.core.events import TrainerRecognised
from monitor.core.signals import SIGNALS
from monitor.core.snapshot import stateful
from monitor.parse.keys.schema import EntrySchema
from monitor.parse.keys.trainers import Trainer
from monitor.parse.limits import LISTED_KEYS
from monitor.parse.steps.progress import RunProgress
from monitor.parse.steps.selection import SignalSelector

_MOST_SCHEMAS, _LONGEST_KEY = 256, 160
#: Keys with no signal among them are listed once they have come this often.
_REGULAR = 3


@stateful
class KeyInventory:
    def __init__(self, progress: RunProgress, selector: SignalSelector) -> None:
        self._progress, self._selector = progress, selector
        self.trainer: str | None = None
        self._certainty = 0
        self.listed: set[int] = set()  #: The digests of the schemas that have no more to tell.
        self._seen: dict[int, int] = {}
        self._keys: dict[str, None] = {}
        self.left_out = 0  #: At least so many keys are not listed.
        self._placing: set[str] = set()  # Steps, epochs and times.

    def note(self, schema: EntrySchema, is_training: bool) -> None:
        """For a schema that is not `listed`."""
        self._selector.plays_episodes |= schema.episodic
        self._selector.has_preferences |= schema.preference
        seen = self._seen.get(schema.digest, 0)
        if seen == _REGULAR and not is_training:
            return
        if len(self._seen) >= _MOST_SCHEMAS:
            self._seen.clear()
            self.listed.clear()
        self._seen[schema.digest] = seen + 1
        if is_training:
            self.listed.add(schema.digest)
        elif seen + 1 < _REGULAR:
            return
        if schema.trainer:
            self.note_trainer(schema.trainer, by_keys=True)
        if schema.reinforcement and is_training:
            self._selector.note_reinforcement()
        for key in schema.keys:
            if len(self._keys) < LISTED_KEYS and len(key) <= _LONGEST_KEY:
                self._keys[key] = None
        self.left_out = max(self.left_out, sum(key not in self._keys for key in schema.keys))
        placing = (key for role, key in schema.names.items() if role not in SIGNALS)
        self._placing.update(key for key in placing if key in self._keys)

    def is_settled(self, schema: EntrySchema) -> bool:
        return self._seen.get(schema.digest, 0) >= _REGULAR

    def note_trainer(self, trainer: Trainer, by_keys: bool) -> None:
        certainty = 1 + by_keys + 2 * (by_keys and not trainer.library)
        certainty += by_keys and trainer.scale_floor is None  # An engine is the least specific.
        if certainty > self._certainty:
            self.trainer, self._certainty = trainer.name, certainty
            self._progress.emit(TrainerRecognised(name=trainer.name))
        if trainer.scale_floor is not None:
            self._selector.note_floor(trainer.scale_floor)

    def used(self) -> set[str]:
        """Those that feed a signal, or give a step, an epoch or a time."""
        return self._placing | self._selector.keys_in_use

    def unused(self) -> list[str]:
        known = self.used()
        return [key for key in self._keys if key not in known]
