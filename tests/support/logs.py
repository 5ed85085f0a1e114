"""Writes made-up logs from templates, and reads logs as the pipeline does."""

import math
from dataclasses import dataclass, field
from string import Template

from monitor.core.events import (
    CheckpointSaved,
    ErrorLogged,
    JobFinished,
    JobStopped,
    SeriesStarted,
    StepsSkipped,
    TraitsChanged,
)
from monitor.core.model import Sample
from monitor.core.signals import SIGNALS
from monitor.parse import ParserConfig, Reader

STEPS, PER_EPOCH = 60, 20
PARSER_CONFIG = ParserConfig.load()

#: The placeholders that stand for a signal's value.
SIGNAL_OF = {
    "loss": "loss",
    "reward": "reward",
    "kl": "kl",
    "akl": "approx_kl",
    "entropy": "entropy",
    "norm": "grad_norm",
    "scale": "loss_scale",
    "rate": "throughput",
    "secs": "step_time",
    "ms": "step_time",
    "length": "response_length",
}


def values_at(step):
    """What each placeholder stands for. `x` and `y` are values that are no signal."""
    wave = math.sin(step * 2.1)
    seconds = round(2 + 0.1 * wave, 3)
    minutes, second = divmod(step * 7, 60)
    return {
        "step": step,
        "total": STEPS,
        "epoch": (step - 1) // PER_EPOCH + 1,
        "batch": (step - 1) % PER_EPOCH + 1,
        "part": round(step / PER_EPOCH, 2),
        "samples": step * 512,
        "percent": step * 100 // STEPS,
        "clock": f"05:{minutes:02}:{second:02}",
        "elapsed": step * 7,
        "loss": round(3 - step / 50 + 0.05 * wave, 4),
        "reward": round(-1 + step / 30 + 0.07 * wave, 4),
        "kl": round(0.02 + step / 1000 + 0.001 * wave, 5),
        "akl": round(0.004 + 0.001 * wave, 5),
        "entropy": round(1.5 - step / 200 + 0.01 * wave, 4),
        "norm": round(0.8 + 0.1 * wave, 4),
        "scale": 4096,
        "rate": round(450 + 9 * wave, 2),
        "secs": seconds,
        "ms": round(seconds * 1000, 1),
        "length": round(300 + 20 * wave, 1),
        "x": round(11 + wave, 3),
        "y": round(0.3 - 0.1 * wave, 3),
    }


def write(template, head="", tail="", steps=STEPS):
    """A log in which each step is the template with that step's values, and a newline."""
    lines = (Template(template).substitute(values_at(step)) for step in range(1, steps + 1))
    return (head + "".join(line + "\n" for line in lines) + tail).encode()


def expected(template, steps=STEPS):
    """The values of each signal that a log from this template holds."""
    used = [name for name in Template(template).get_identifiers() if name in SIGNAL_OF]
    return {
        SIGNAL_OF[name]: [
            values_at(step)["secs" if name == "ms" else name] for step in range(1, steps + 1)
        ]
        for name in used
    }


@dataclass
class Reading:
    reader: Reader
    items: list = field(default_factory=list)

    @property
    def values(self):
        """Those of `all_values` that are not auxiliary, as a learning rate is."""
        auxiliary = {name for name, signal in SIGNALS.items() if signal.auxiliary}
        return {name: found for name, found in self.all_values.items() if name not in auxiliary}

    @property
    def all_values(self):
        """By signal, from the key that came to feed it."""
        found = {}
        for item in self.items:
            if type(item) is SeriesStarted:
                found[item.signal] = [value for _, value in item.history]
            elif type(item) is Sample and not item.labels:
                for signal, value in item.values.items():
                    found[signal].append(value)
        return {signal: values for signal, values in found.items() if values}

    @property
    def traits(self):
        return {item.signal: item.traits for item in self.events(SeriesStarted, TraitsChanged)}

    def steps(self, signal="loss"):
        steps = []
        for item in self.items:
            if type(item) is SeriesStarted and item.signal == signal:
                steps = [step for step, _ in item.history]
            elif type(item) is Sample and signal in item.values and not item.labels:
                steps.append(item.step)
        return steps

    def events(self, *kinds):
        """Those of these classes, or else those that tell what the job did."""
        kinds = kinds or (StepsSkipped, CheckpointSaved, ErrorLogged, JobFinished, JobStopped)
        return [item for item in self.items if isinstance(item, kinds)]


def read(*pieces, config=PARSER_CONFIG):
    """Read one file, which comes in these pieces."""
    reading = Reading(Reader(config))
    for piece in pieces:
        reading.items += reading.reader.feed("log", piece.encode() if type(piece) is str else piece)
    reading.items += reading.reader.close_all()
    return reading


def same(first, second):
    """Whether two lists of items are equal, with NaN equal to itself."""
    return repr(first) == repr(second)
