"""Keeps the source of each signal up to date, and tells the detectors when it changes."""

from monitor.events import SeriesStarted, TraitsChanged
from monitor.model import SeriesTraits
from monitor.parse.keys.schema import KeyMatch
from monitor.parse.steps import ranking
from monitor.parse.steps.progress import RunProgress
from monitor.parse.steps.ranking import Source
from monitor.parse.steps.speed import BAR_TIER
from monitor.parse.steps.stream import Stream
from monitor.snapshot import stateful

#: A restarted job has this many records in which to log a key again.
_GRACE_RECORDS = 6
#: The tier of a key that says `kl`, and not between what.
_PLAIN_KL = 1
_SPEEDS = ("throughput", "step_time")


@stateful
class SignalSelector:
    def __init__(self, progress: RunProgress) -> None:
        self._progress = progress
        self._reinforcement = False
        self.plays_episodes = False  #: The run is an agent in an environment.
        self._floor: float | None = None
        self.sources: dict[str, Source] = {}  #: By signal.

    @property
    def has_logged_speed(self) -> bool:
        """Whether a key gives the speed, so that it need not be worked out."""
        speeds = (self.sources.get(signal) for signal in _SPEEDS)
        return any(each and each.series.match.tier < BAR_TIER for each in speeds)

    def select(self, new: Source, main: Stream | None) -> bool:
        """Whether a key that has just gained a value is the source of its signal."""
        series, progress = new.series, self._progress
        if series.match.signal == "kl" and self._is_kl_of_update(series.match):
            if "kl" in self.sources and self.sources["kl"].series is series:
                self._drop("kl")
            series.match = series.match._replace(signal="approx_kl")
        signal = series.match.signal
        old = self.sources.get(signal)
        is_source = old is not None and old.series is series
        if not self._is_usable(new):
            if is_source:
                self._drop(signal)
            return False
        if is_source:
            return True
        attempt = progress.attempts if progress.attempt_records > _GRACE_RECORDS else None
        if old and not ranking.outranks(new, old, main, attempt, "value_loss" in self.sources):
            return False
        self._change(new, old)
        return True

    def note_reinforcement(self) -> None:
        if not self._reinforcement:
            self._reinforcement = True
            self._refresh("loss")

    def note_floor(self, floor: float) -> None:
        if floor != self._floor:
            self._floor = floor
            self._refresh("loss_scale")

    def traits(self, match: KeyMatch) -> SeriesTraits:
        return SeriesTraits(
            match.key,
            supervised=match.signal == "loss" and not (self._reinforcement or match.policy),
            smoothed=match.smoothed,
            derived=match.derived,
            floor=self._floor if match.signal == "loss_scale" else None,
        )

    def _is_kl_of_update(self, match: KeyMatch) -> bool:
        """An agent with a critic has no reference model, wherever it logs its plain `kl`."""
        known = self.sources
        agent = self.plays_episodes and "value_loss" in known and "response_length" not in known
        return agent and match.tier == _PLAIN_KL and not match.loose and "approx_kl" not in known

    def _is_usable(self, source: Source) -> bool:
        match = source.series.match
        needless = match.signal == "throughput" and match.tier >= BAR_TIER and self.has_logged_speed
        return not needless and ranking.is_measured(source.series)

    def _change(self, new: Source, old: Source | None) -> None:
        """A new source brings the values that it had before its latest one."""
        series, progress = new.series, self._progress
        signal, earlier = series.match.signal, list(zip(series.steps, series.values, strict=True))
        earlier.pop()
        if signal in ("reward", "approx_kl"):
            self.note_reinforcement()
        self.sources[signal] = new
        if old and ranking.is_same_series(new, old):
            known = old.series.steps[-1] if old.series.attempt == series.attempt else -1
            if ranking.is_numbered_now(new, old):
                known = -1  # Each line went to one of the two.
            for step, value in earlier:
                if step > known:
                    progress.sample({signal: value}, step)
            return
        traits, count = self.traits(series.match), series.count - 1
        progress.emit(
            SeriesStarted(
                signal=signal,
                traits=traits,
                history=tuple(earlier),
                count=count,
                first=series.first,
            )
        )
        if (speed := self.sources.get("throughput")) and not self._is_usable(speed):
            self._drop("throughput")

    def _drop(self, signal: str) -> None:
        traits = self.traits(self.sources.pop(signal).series.match)
        self._progress.emit(SeriesStarted(signal=signal, traits=traits))

    def _refresh(self, signal: str) -> None:
        if source := self.sources.get(signal):
            traits = self.traits(source.series.match)
            self._progress.emit(TraitsChanged(signal=signal, traits=traits))
