"""Says which signal a key feeds, or why it feeds none."""

from typing import NamedTuple

from monitor.core.signals import RAW_KEY, SIGNALS, family
from monitor.parse.explanation.tally import FileTally, Key
from monitor.parse.keys.roles import words
from monitor.parse.reader import Reader
from monitor.parse.steps.key_series import KeySeries

_PLACES = {
    "step": "a step, but not the one that is counted",
    "total": "the last planned step",
    "epoch": "the epoch",
    "epochs": "the number of epochs",
    "time": "a time, from which a speed can be worked out",
    "mean_speed": "a mean over the whole run, from which a speed can be worked out",
    "skips": "a count of skipped steps",
    "skips_so_far": "a count of skipped steps",
}
#: What a key's relevance is when it feeds a signal, could feed one, has another use, or has none.
FEEDS, RIVAL, PLACES, NEAR, UNKNOWN = range(5)
_MOST_WORDS = 8


class KeyUse(NamedTuple):
    relevance: int
    reason: str
    feeds: tuple[str, ...] = ()
    could_feed: str = ""  #: The signal that it would feed if `signals:` named it.


class KeyJudge:
    """For the keys of one file."""

    def __init__(self, tally: FileTally, reader: Reader) -> None:
        sources, main = reader.signal_sources, reader.main_stream
        self._sources, self._config = sources, reader.config
        #: The words of the key that counts the run's steps. A bar's count is named `progress`.
        self._counter = main and main.id.name.replace("[progress bar]", "progress")
        #: The last step of a main stream whose entries have no key for it.
        self._lent_step = main.step if main and main.id.name in ("[lines]", "[dicts]") else None
        self._own = {s: it for s, it in sources.items() if it.stream.id in tally.streams}
        every = [each for stream in tally.streams.values() for each in stream.series.items()]
        #: By signal and key, the longest.
        self._series: dict[tuple[str, str], KeySeries] = dict(
            sorted(every, key=lambda item: item[1].count)
        )

    def judge(self, key: Key) -> KeyUse:
        if fed := tuple(s for s, it in self._own.items() if it.series.match.key == key.name):
            named = " and ".join(dict.fromkeys(map(_shown, fed)))
            return KeyUse(FEEDS, f"feeds {named}", tuple(dict.fromkeys(map(family, fed))))
        if signal := next((role for role in key.roles if role in SIGNALS), None):
            return self._passed_over(key, signal)
        if "step" in key.roles and " ".join(words(key.name)) == self._counter:
            return KeyUse(FEEDS, "counts the steps")
        if "step" in key.roles and key.rises and key.last == self._lent_step:
            return KeyUse(FEEDS, "gives its step to the entries that have none")
        if "step" in key.roles and key.is_like_a_step and key.name != "progress":
            return KeyUse(RIVAL, _PLACES["step"], could_feed="step")
        for role in key.roles:
            return KeyUse(PLACES, _PLACES.get(role, f"the {role.replace('_', ' ')}"))
        return self._unknown(key)

    def _passed_over(self, key: Key, signal: str) -> KeyUse:
        series, source = self._series.get((signal, key.name)), self._sources.get(signal)
        if series and not series.is_measured:
            how = (
                "it is constant"
                if series.is_constant
                else "it only accumulates, as elapsed time does"
            )
            return KeyUse(RIVAL, f"no {signal}: {how}")
        if source is None:
            return KeyUse(RIVAL, f"no {signal}: it came outside the training steps")
        if source.series.match.key == key.name:
            return KeyUse(RIVAL, f"{signal} is read from another file")
        reason = f"outranked as {signal} by {source.series.match.key}"
        if series and series.is_constant:
            return KeyUse(RIVAL, f"constant, and {reason}")
        return KeyUse(RIVAL, reason, could_feed=signal)

    def _unknown(self, key: Key) -> KeyUse:
        rules, spelled = self._config.key_rules, words(key.name)
        if (meant := rules.key_role(key.name)) and meant.role in (*SIGNALS, "step"):
            if self._config.read_key(key.name)[1] is None:
                return KeyUse(NEAR, f"`signals:` names another key for {meant.role}")
            why = f"no {meant.role} here, to judge by the keys beside it"
            return KeyUse(NEAR, why, could_feed=meant.role if meant.role in SIGNALS else "")
        if not rules.evaluation.isdisjoint(spelled):
            return KeyUse(NEAR, "of evaluation, and neither its loss nor its reward")
        for word in spelled if len(spelled) <= _MOST_WORDS else ():
            rest = rules.key_role(" ".join(each for each in spelled if each != word))
            if rest and rest.role in SIGNALS:
                why = f'no {rest.role}, for the word "{word}"'
                return KeyUse(NEAR, why, could_feed=rest.role)
        return KeyUse(UNKNOWN, "no known name")


def _shown(signal: str) -> str:
    if signal in SIGNALS:
        return signal
    return "a rule" if signal.startswith(RAW_KEY) else "the watch on each reward function"
