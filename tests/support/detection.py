"""An evaluator fed by hand, and made-up curves to feed it."""

import math
import random
from dataclasses import replace

from monitor.core.events import AttemptStarted, SeriesStarted, TrainerRecognised
from monitor.core.model import RunIdentity, Sample, SeriesTraits
from monitor.detect import RuleEvaluator, Rules

NAN, INF = math.nan, math.inf
DEFAULTS = Rules.load()


class FakeRun:
    """One run. Steps count from 1, so that the nth value is at step n."""

    def __init__(self, rules=None, *, stride=1, trainer=None, labels=None, name="run", **overlay):
        self.rules = rules or (Rules.load(overlay=overlay) if overlay else DEFAULTS)
        self.evaluator = RuleEvaluator(RunIdentity(name, labels or {}), self.rules)
        self.stride = stride
        self.step = self.record = 0
        self.now = None
        self.changes = []
        if trainer:
            self.event(TrainerRecognised(name=trainer))

    def feed(self, items):
        self.changes += self.evaluator.feed(items, self.now)
        return self

    def start(self, signal, labels=(), **traits):
        return self.feed(
            [SeriesStarted(signal=signal, traits=SeriesTraits(signal, **traits), labels=labels)]
        )

    def sample(self, values, text=""):
        self.step, self.record = self.step + self.stride, self.record + 1
        return Sample(self.step, self.record, self.record, values, text)

    def log(self, **curves):
        """One step for each value. None leaves a signal out of its step."""
        rows = zip(*curves.values(), strict=True)
        named = ({k: v for k, v in zip(curves, row, strict=True) if v is not None} for row in rows)
        return self.feed([self.sample(values) for values in named])

    def steps(self, count, seconds=0):
        for _ in range(count):
            if seconds:
                self.now = (self.now or 0) + seconds
            self.feed([self.sample({})])
        return self

    def event(self, event):
        self.feed([replace(event, step=self.step or None, record=self.record)])
        if isinstance(event, AttemptStarted):
            self.step = 0
        return self

    @property
    def incidents(self):
        return self.evaluator.incidents

    @property
    def alerts(self):
        return [incident for incident in self.incidents if incident.is_alert]

    def only(self, kind):
        """The one alert that there is, which must be of this kind."""
        assert [alert.kind for alert in self.alerts] == [kind]
        return self.alerts[0]


def noisy(levels, sigma, seed=0):
    chance = random.Random(seed)
    return [level + chance.gauss(0, sigma) for level in levels]


def jittered(levels, share, seed=0):
    """With noise in proportion to the level."""
    chance = random.Random(seed)
    return [level * chance.lognormvariate(0, share) for level in levels]


def coins(chances, seed=0):
    chance = random.Random(seed)
    return [float(chance.random() < p) for p in chances]


def ramp(start, end, count):
    return [start + (end - start) * (n + 1) / count for n in range(count)]


def settling(start, end, count, scale):
    return [end + (start - end) * math.exp(-n / scale) for n in range(count)]


def rolling(values, window):
    means, total = [], 0.0
    for n, value in enumerate(values):
        total += value - (values[n - window] if n >= window else 0)
        means.append(total / min(n + 1, window))
    return means
