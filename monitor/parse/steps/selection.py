"""Keeps the source of each signal up to date, and tells the detectors when it changes."""

from monitor.core.events import SeriesStarted, TraitsChanged
from monitor.core.model import Labels, Sample, SeriesTraits
from monitor.core.snapshot import stateful
from monitor.parse.keys.schema import KeyMatch
from monitor.parse.steps import ranking
from monitor.parse.steps.key_series import KeySeries
from monitor.parse.steps.progress import RunProgress
from monitor.parse.steps.ranking import Source
from monitor.parse.steps.speed import BAR_TIER
from monitor.parse.steps.stream import Stream

#: A restarted job has this many records in which to log a key again.
_GRACE_RECORDS = 6
#: The tier of a key that says `kl`, and not between what.
_PLAIN_KL = 1
_SPEEDS = ("throughput", "step_time")
_OF_EACH_RANK = ("loss", "grad_norm", *_SPEEDS)


@stateful
class SignalSelector:
    def __init__(self, progress: RunProgress) -> None:
        self._progress = progress
        self._reinforcement = False
        self.plays_episodes = False  #: The run is an agent in an environment.
        self.has_preferences = False
        self._floor: float | None = None
        self.sources: dict[str, Source] = {}  #: By signal.
        #: A key gives the speed, so that it need not be worked out.
        self.has_logged_speed = False
        self.keys_in_use: set[str] = set()

    def review(self, stream: Stream, series: KeySeries, main: Stream | None) -> None:
        """Decide what a key's values are used for, from the one that it has just gained."""
        series.review()
        if main is None:
            series.due = 0
        elif self._select(stream, series, main):
            series.feeds, series.labels = series.match.signal, ()
        else:
            series.feeds, series.labels = "", self._labels(stream, series.match, main)

    def is_placeholder(self, signal: str, number: float) -> bool:
        """Trainers print -1 for no loss scaler, and in a pipeline stage that has no loss."""
        return signal == "loss_scale" or (
            signal == "loss" and number == -1 and not self._reinforcement
        )

    def _labels(self, stream: Stream, match: KeyMatch, main: Stream) -> Labels:
        """Other ranks' values of a signal's key are watched too, and so are other losses."""
        rank, source = stream.id.rank, self.sources.get(match.signal)
        is_its_key = source is not None and source.series.match.key == match.key
        if rank is not None and rank != main.id.rank:
            return (("rank", str(rank)),) if is_its_key and match.signal in _OF_EACH_RANK else ()
        is_loss = match.signal == "loss" and not ranking.is_doubtful(stream, match, main)
        is_other = stream.id.source == main.id.source and match.key not in self.keys_in_use
        return (("key", match.key),) if is_loss and is_other else ()

    def _select(self, stream: Stream, series: KeySeries, main: Stream) -> bool:
        """Whether a key that has just gained a value is the source of its signal."""
        signal = series.match.signal
        if signal == "kl" and self.plays_episodes and self._is_kl_of_update(series.match):
            if "kl" in self.sources and self.sources["kl"].series is series:
                self._drop("kl")
            signal, series.match = "approx_kl", series.match._replace(signal="approx_kl")
        old = self.sources.get(signal)
        usable = series.is_measured and self._suits_run(series)
        if old and old.series is series:
            if not usable:
                self._drop(signal)
            return usable
        progress, has_critic = self._progress, "value_loss" in self.sources
        attempt = progress.attempts if progress.attempt_records > _GRACE_RECORDS else None
        wins = usable and (
            not old or ranking.outranks(stream, series, old, main, attempt, has_critic)
        )
        if wins:
            self._change(Source(stream, series), old)
        return wins

    def note_reinforcement(self) -> None:
        if not self._reinforcement:
            self._reinforcement = True
            self._refresh("loss")

    def note_floor(self, floor: float) -> None:
        if floor != self._floor:
            self._floor = floor
            self._refresh("loss_scale")

    def _traits(self, match: KeyMatch) -> SeriesTraits:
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
        agent = "value_loss" in known and "response_length" not in known
        return agent and match.tier == _PLAIN_KL and not match.loose and "approx_kl" not in known

    def _suits_run(self, series: KeySeries) -> bool:
        """KTO's `kl` is a baseline, and an accuracy is a reward only beside one."""
        match = series.match
        if match.signal == "kl":
            return not (self.has_preferences and match.tier == _PLAIN_KL)
        if match.signal == "eval_reward" and match.key.endswith("accuracy"):
            return match.is_mapped or "reward" in self.sources
        return not (match.signal == "throughput" and self._is_needless(series))

    def _is_needless(self, speed: KeySeries) -> bool:
        return self.has_logged_speed and speed.match.tier >= BAR_TIER

    def _note_sources(self) -> None:
        self.keys_in_use = {source.series.match.key for source in self.sources.values()}
        speeds = (self.sources.get(signal) for signal in _SPEEDS)
        self.has_logged_speed = any(each and each.series.match.tier < BAR_TIER for each in speeds)

    def _change(self, new: Source, old: Source | None) -> None:
        """A new source brings the values that it had before its latest one."""
        series, progress = new.series, self._progress
        signal = series.match.signal
        earlier = tuple(zip(series.steps, series.values, strict=True))[:-1]
        if signal in ("reward", "approx_kl"):
            self.note_reinforcement()
        if old:
            old.series.feeds, old.series.due = "", 0
            old.series.lapses += 1
        self.sources[signal] = new
        self._note_sources()
        if old and ranking.is_same_series(new, old):
            # If its lines are numbered now, each of them went to only one of the two.
            overlap = old.series.attempt == series.attempt and not ranking.is_numbered_now(new, old)
            progress.out += [
                Sample(step, progress.records, None, {signal: value}, source=progress.source)
                for step, value in earlier
                if not overlap or step > old.series.steps[-1]
            ]
            return
        progress.emit(
            SeriesStarted(
                signal=signal,
                traits=self._traits(series.match),
                history=earlier,
                count=series.count - 1,
                first=series.first,
            )
        )
        speed = self.sources.get("throughput")
        if speed and (self._is_needless(speed.series) or not speed.series.is_measured):
            self._drop("throughput")

    def _drop(self, signal: str) -> None:
        series = self.sources.pop(signal).series
        series.feeds, traits = "", self._traits(series.match)
        self._note_sources()
        self._progress.emit(SeriesStarted(signal=signal, traits=traits))

    def _refresh(self, signal: str) -> None:
        if source := self.sources.get(signal):
            self._progress.emit(
                TraitsChanged(signal=signal, traits=self._traits(source.series.match))
            )
