"""Which trial the log is at, by the lines that begin and end them, and how each has turned out."""

import re
from collections import Counter, deque
from dataclasses import dataclass, field
from itertools import takewhile

from monitor.core.events import TrialLogged
from monitor.core.redaction import redact, safe_name
from monitor.core.snapshot import stateful
from monitor.core.trials import TrialReport, TrialStatus, outcome

_MOST_KEPT, _LONGEST_PARAMS = 200, 600
_UNNAMED = "?"
#: Whose word counts, where loops are nested: a library's before any heading, and a seed's last.
_LIBRARY, _LOOP, _SEED = range(3)


@stateful
@dataclass(eq=False)
class Trial:
    name: str
    params: str = ""
    is_guess: bool = False  #: It is named after the one before it, until the log names it.
    status: TrialStatus = "running"
    is_over: bool = False  #: A line has said so.
    best: float | None = None
    sign: int = 0  #: 1 if more of that is better, -1 if less is, and 0 if only its library knows.
    #: These three are known once the steps are another's.
    step: int | None = None
    attempt: int = 1
    seconds: float = 0.0
    failing: set[str] = field(default_factory=set)  #: The keys of the alerts that would fail it.
    alert: str = ""  #: The id of its latest such alert that was no symptom.
    is_told: bool | None = None  #: Whether its alerts are sent; None until it has one.

    def report(self, noun: str) -> TrialReport:
        attempt = None if self.step is None else self.attempt
        return TrialReport(self.name, self.params, self.status, self.best, noun, attempt)


@stateful
class Study:
    """A trial begins at its line if that is sure, and else when steps begin anew after the line."""

    def __init__(self) -> None:
        self.is_known = False  #: Until then, `current` may be only a setting of a single training.
        self.noun = "trial"
        self.trials: list[Trial] = []  #: Oldest first; a bounded number.
        self.current: Trial | None = None  #: The one whose steps are being read.
        self.batches = 0  #: How often a library has said that it begins to run trials.
        self.best_name = ""  #: By the library's word.
        self._dropped: dict[str, int] = {}  # How many are no longer among `trials`, by status.
        self._dropped_seconds = 0.0  # Of those that have failed.
        self._authority = _SEED
        self._upcoming: Trial | None = None
        # Buffered output comes after the lines that end its trials. These still wait for theirs.
        self._awaited: deque[Trial] = deque(maxlen=_MOST_KEPT)
        self._is_buffered = self._was_awaited = False

    def announce(self, event: TrialLogged, has_steps: bool, has_errors: bool) -> bool:
        """Take a line that comes before a trial's steps. Gives whether that begins at once."""
        current, name = self.current, safe_name(event.name)
        if event.says in ("heading", "first"):
            return self._head(event, has_steps, has_errors)
        if event.says == "params":
            if current:
                current.params = _plain(f"{current.params} {event.params}")
        elif event.says in ("study", "new study"):
            self._trust_library()
            self.batches += 1
            self._upcoming = Trial("0" if event.says == "new study" else _UNNAMED, is_guess=True)
        elif event.says == "begins" or self.batches:
            self._trust_library()
            name = name or str(sum(self.counts().values()) + 1)
            if current and (current.is_guess or (current.name == name and not has_steps)):
                current.name, current.params, current.is_guess = name, _plain(event.params), False
                return False
            self._upcoming = Trial(name, _plain(event.params))
            return True
        return False

    def _head(self, event: TrialLogged, has_steps: bool, has_errors: bool) -> bool:
        authority, current = _SEED if event.noun == "seed" else _LOOP, self.current
        if authority > self._authority or (has_steps and not current):
            return False
        trial = Trial(event.name, _plain(event.params))
        if not current or (authority < self._authority and not (has_steps or self.is_known)):
            self.trials, self.current, self.noun = [trial], trial, event.noun
            self._authority = authority
            self.is_known = event.says == "first" and event.name.lstrip("0") in ("", "1")
        elif event.noun == self.noun:
            self._upcoming = None if event.name == current.name else trial
            return (self.is_known or has_errors) and not self.repeats
        return False

    def _trust_library(self) -> None:
        if self._authority != _LIBRARY and not self.is_known:
            self.trials, self.current = [], None
        self.is_known, self._authority, self.noun = True, _LIBRARY, "trial"

    @property
    def has_next(self) -> bool:
        """Whether steps that begin anew would be those of another trial."""
        return bool(self._awaited or self._upcoming)

    @property
    def repeats(self) -> bool:
        """Whether the heading is one that has come before, as in a job that was started again."""
        upcoming = self._upcoming
        return self._authority != _LIBRARY and (
            not upcoming or any(each.name == upcoming.name for each in self.trials)
        )

    def begin_next(self) -> None:
        self._was_awaited = bool(self._awaited)
        if self._awaited:
            self.current = self._awaited.popleft()
        elif self._upcoming:
            self.is_known |= self.current is not None
            self.current, self._upcoming = self._add(self._upcoming), None

    def named_by(self, event: TrialLogged) -> Trial | None:
        """The trial that a line on its failure or its end is about. It may be new."""
        params, name = _plain(event.params), safe_name(event.name)
        if event.says == "fails last":
            alike = [each for each in self.trials if self.batches and each.params == params]
            return min(alike, key=lambda each: each.status == "finished", default=None)
        if not name:
            return self.current
        self._trust_library()
        begun = (it for it in reversed(self.trials) if it.name == name and not it.is_over)
        trial = next(begun, self.current if self.is_in_guess else None)
        trial = trial or self._add_unseen(Trial(name), event.says == "finished")
        trial.name, trial.params, trial.is_guess = name, params or trial.params, False
        if not self.is_in_guess:
            following = str(int(name) + 1) if name.isdecimal() else _UNNAMED
            self._upcoming = Trial(following, is_guess=True)
        return trial

    @property
    def is_in_guess(self) -> bool:
        """Whether the steps are of a trial that the log has yet to name."""
        return bool(self.current and self.current.is_guess)

    def _add_unseen(self, trial: Trial, has_finished: bool) -> Trial:
        """A buffer is written out by the trial that is running, so none is awaited after that."""
        if self._was_awaited:
            self._awaited.clear()
            self._is_buffered = self._was_awaited = False
        elif has_finished or self._is_buffered:
            self._is_buffered = True
            self._awaited.append(trial)
        return self._add(trial)

    def _add(self, trial: Trial) -> Trial:
        self.trials.append(trial)
        if len(self.trials) > _MOST_KEPT:
            best = self._best(self.trials)
            older = (each for each in self.trials[: _MOST_KEPT // 2] if each is not best)
            dropped = min(older, key=lambda each: each.status in ("failed", "stopped"))
            self.trials.remove(dropped)
            self._dropped[dropped.status] = self._dropped.get(dropped.status, 0) + 1
            self._dropped_seconds += dropped.seconds * (dropped.status == "failed")
        return trial

    def _best(self, trials: list[Trial]) -> Trial | None:
        finished = [each for each in trials if each.status == "finished"]
        if self.best_name:
            return next((each for each in reversed(finished) if each.name == self.best_name), None)
        rated = (each for each in finished if each.sign)
        return max(rated, key=lambda each: each.sign * (each.best or 0), default=None)

    def counts(self) -> Counter[str]:
        return Counter(self._dropped) + Counter(each.status for each in self.trials)

    @property
    def lost_seconds(self) -> float:
        """Those of the past trials that have failed."""
        return self._dropped_seconds + sum(
            it.seconds for it in self.trials if it.status == "failed"
        )

    def failed_in_a_row(self) -> int:
        ended = (each for each in reversed(self.trials) if each.status != "running")
        return len(list(takewhile(lambda each: each.status == "failed", ended)))

    def shown(self, current: Trial) -> tuple[list[TrialReport], list[str]]:
        """Its trials and its outcome, with the `current` trial as it stands by now."""
        trials = [current if each is self.current else each for each in self.trials]
        reports, best = [each.report(self.noun) for each in trials], self._best(trials)
        counts = Counter(self._dropped) + Counter(each.status for each in trials)
        return reports, outcome(
            self.noun, reports, counts, best.report(self.noun) if best else None
        )


def _plain(params: str) -> str:
    """A dict's items, a list of overrides and a command's flags, each as `lr=0.01 layers=2`."""
    pairs = re.sub(r"""['"]: """, "=", params)
    pairs = re.sub(r"""['"]|(?<!\S)--|,(?= )""", "", pairs)
    return redact(" ".join(pairs.split()))[:_LONGEST_PARAMS]
