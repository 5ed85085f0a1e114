"""The trials of a job that trains several models in turn, as they are shown."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from monitor.core.formatting import number, some

#: One that is `stopped` ended short of its plan, and nothing says why.
TrialStatus = Literal["running", "finished", "failed", "pruned", "stopped"]
TRIAL = "trial"  #: The label of an incident.
_PARAMS_SHOWN, _TRIALS_NAMED = 80, 5
_SAMPLED = re.compile(r"(?<==)-?\d+\.\d{9,}(?:e-?\d+)?(?!\S)")
_ASIDES = ("pruned", "stopped", "running")


@dataclass(frozen=True, slots=True)
class TrialReport:
    trial: str  #: Its number or name in the log.
    params: str  #: As `lr=0.01 layers=2`; empty if the log has none.
    status: TrialStatus
    best: float | None  #: The study's value for it, or else its best evaluation, reward or loss.
    #: These two are for its charts, and are not in the JSON.
    noun: str = field(default="trial", compare=False)
    attempt: int | None = field(default=None, compare=False)  #: Its last, if it has steps.


def title(noun: str, name: str, params: str) -> str:
    """As in `trial 3 (lr=0.9)`. Values that a sampler drew are rounded."""
    shown = _SAMPLED.sub(lambda value: f"{float(value[0]):.4g}", params)
    shown = shown if len(shown) <= _PARAMS_SHOWN else f"{shown[:_PARAMS_SHOWN]}…"
    return f"{noun} {name}" + f" ({shown})" * bool(shown)


def outcome(
    noun: str, trials: Sequence[TrialReport], counts: Mapping[str, int], best: TrialReport | None
) -> list[str]:
    """In sentences: how many have failed and which, and which is the best."""
    total, failed = sum(counts.values()), counts.get("failed", 0)
    tally = f"{failed or 'None'} of {total} {noun}{'s' * (total > 1)} failed"
    lines = [tally + "".join(f", {n} {how}" for how in _ASIDES if (n := counts.get(how)))]
    if named := [each for each in trials if each.status == "failed"][:_TRIALS_NAMED]:
        titles = [title(noun, each.trial, each.params) for each in named]
        lines.append(f"Failed: {some(titles + [''] * (failed - len(named)), len(named))}")
    if best and best.best is not None:
        lines.append(f"Best: {title(noun, best.trial, best.params)}, with {number(best.best)}")
    return lines
