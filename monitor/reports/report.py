"""What is known about runs, as typed objects and as the JSON of `scan` and the API."""

import functools
import math
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

from pydantic import ConfigDict, TypeAdapter

from monitor.core.model import Incident, PredictionInterval, Status
from monitor.core.run_summary import Sweep
from monitor.core.series import Curve
from monitor.core.trials import TrialReport

if TYPE_CHECKING:
    from monitor.parse.explanation import RunExplanation

VERSION = 1
#: The reason of a run in the history whose daemon has ended before it.
UNWATCHED = "unwatched"
#: What stands for a checkpoint's path in `resume_with`.
CHECKPOINT_MARK = "{checkpoint}"
TIMES = ("last_step_at", "started_at", "ended_at", "seen_at")


@dataclass(frozen=True, slots=True)
class SignalReport:
    key: str
    count: int
    first: float
    last: float
    points: list[tuple[int, float]] | None = None  #: (step, value), if asked for.
    forecast: PredictionInterval | None = None
    curve: Curve | None = field(default=None, compare=False, repr=False)  #: With `points`, to draw.
    derived: bool = False  #: It is a speed that was worked out from clocks, and not logged.


@dataclass(frozen=True, slots=True)
class InputProblem:
    """Why a run is not being judged. It holds no text from the log."""

    reason: str  #: A word or two, such as `not found` or `empty`.
    summary: str
    advice: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True, kw_only=True)
class RunReport:
    run: str
    id: str | None = None  #: It tells a watched run from others of its name.
    aliases: list[str] = field(default_factory=list)  #: The names of its other files.
    path: str | None = None
    paths: list[str] = field(default_factory=list)
    labels: dict[str, str] = field(default_factory=dict)
    command: list[str] | None = None  #: With no secret in it; None if no process was seen.
    format: str | None = None
    status: Status = "running"
    ending: str | None = None  #: How the job is known to have ended.
    attempts: int = 1
    records: int = 0
    last_step: int | None = None
    total_steps: int | None = None  #: The last planned step, where the log tells it.
    last_step_at: float | None = None  #: Unix time; None under `scan`.
    seconds_left: float | None = None  #: At its present pace; None under `scan`.
    started_at: float | None = None  #: As far as is known.
    ended_at: float | None = None
    seen_at: float | None = None  #: The last sign of its job.
    run_seconds: float | None = None  #: Without the time between its attempts.
    lost_seconds: float | None = None  #: Those of them whose work was not kept.
    gpus: int | None = None
    host: str | None = None
    resume_with: list[str] = field(default_factory=list)  #: As `run` was given it.
    #: Those of `runvitals run`, with no secret in them; None if that did not start it.
    run_options: list[str] | None = None
    folder: str | None = None  #: The working folder of its command.
    checkpoint: str | None = None  #: The path of the one to restart from, once it has failed.
    trials: list[TrialReport] = field(default_factory=list)  #: Oldest first; a bounded number.
    #: In sentences: how many of them have failed, which, and the best.
    trial_outcome: list[str] = field(default_factory=list)
    overflows: int = 0  #: Skipped steps.
    signals: dict[str, SignalReport] = field(default_factory=dict)
    unused_keys: list[str] = field(default_factory=list)
    keys_left_out: int = 0  #: At least so many more keys are logged than are listed.
    reward_functions: dict[str, str] = field(default_factory=dict)  #: Their keys, by name.
    #: Of keys that feed no signal, to draw, if points are asked for. They are not in the JSON.
    other_curves: dict[str, Curve] = field(default_factory=dict, compare=False, repr=False)
    armed: list[str] = field(default_factory=list)  #: Rules that have what they need to fire.
    #: The key or signal of each of the user's rules that has had no value, by the rule's name.
    unmatched_rules: dict[str, str] = field(default_factory=dict)
    incidents: list[Incident] = field(default_factory=list)  #: Oldest first; a bounded number.
    incident_counts: dict[str, int] = field(default_factory=dict)  #: All alerts ever, by kind.
    skipped_input: dict[str, int] = field(default_factory=dict)  #: Pieces not read, by reason.
    lag_bytes: int = 0
    dormant: bool = False  #: Old history, which `watch` shows but holds back from receivers.
    input_problem: InputProblem | None = None

    @property
    def is_unwatched(self) -> bool:
        return self.input_problem is not None and self.input_problem.reason == UNWATCHED

    @property
    def has_failed_trials(self) -> bool:
        return any(each.status == "failed" for each in self.trials)

    @property
    def unlisted_alerts(self) -> int:
        """Those that ended too long ago to be among `incidents`."""
        listed = sum(incident.is_alert for incident in self.incidents)
        return max(sum(self.incident_counts.values()) - listed, 0)


@dataclass(frozen=True, slots=True)
class Report:
    runs: list[RunReport]
    errors: list[str] = field(default_factory=list)  #: One line for each input not read.
    ignored: list[str] = field(default_factory=list)  #: The same for other files in a folder.
    #: If asked for: one for each run, also for those in which nothing was recognised.
    explanations: "list[RunExplanation] | None" = None
    #: What is not among `runs` for want of a step or a file. Each has an `input_problem`.
    unread: list[RunReport] = field(default_factory=list)
    sweeps: list[Sweep] = field(default_factory=list, compare=False, repr=False)  #: To draw.
    #: Why each file that was not even read is among `ignored`.
    passed_over: dict[str, str] = field(default_factory=dict, compare=False, repr=False)

    @property
    def alerts(self) -> list[Incident]:
        return [incident for run in self.runs for incident in run.incidents if incident.is_alert]

    def beyond_unread(self, lines: list[str]) -> list[str]:
        """Those of `errors` or `ignored` that say more than `unread` does."""
        paths = {run.path for run in self.unread}
        return [line for line in lines if line.partition(": ")[0] not in paths]

    def to_json(self, points: bool = True) -> dict[str, Any]:
        """Plain data that is strict JSON."""
        asked = self.explanations
        return {
            "version": VERSION,
            "runs": [run_json(run, points) for run in self.runs],
            "errors": self.errors,
            "ignored": self.ignored,
            "unread": [run_json(run) for run in self.unread],
            **({} if asked is None else {"explanations": [asdict(each) for each in asked]}),
        }


def number_json(value: float | None) -> float | str | None:
    return value if value is None or math.isfinite(value) else str(value)


def time_json(moment: float | None) -> str | None:
    if moment is None:
        return None
    return datetime.fromtimestamp(moment, UTC).isoformat(timespec="seconds").replace("+00:00", "Z")


def incident_json(incident: Incident) -> dict[str, Any]:
    data = {name: getattr(incident, name) for name in Incident.__slots__}
    return data | {
        "state": incident.state,
        "cause": incident.cause and asdict(incident.cause),
        "stacks": [asdict(group) for group in incident.stacks],
        "observations": list(incident.observations),
        "started_at": time_json(incident.started_at),
        "ended_at": time_json(incident.ended_at),
        "before": number_json(incident.before),
        "after": number_json(incident.after),
        "recent": [number_json(value) for value in incident.recent],
        "excerpt": list(incident.excerpt),
        "advice": list(incident.advice),
    }


def _signal_json(signal: SignalReport, points: bool) -> dict[str, Any]:
    forecast = signal.forecast
    data: dict[str, Any] = {
        "key": signal.key,
        "count": signal.count,
        "first": number_json(signal.first),
        "last": number_json(signal.last),
        "forecast": forecast
        and {"step": forecast.step}
        | {name: list(map(number_json, values)) for name, values in forecast.bounds.items()},
    }
    if points and signal.points is not None:
        data["points"] = [[step, number_json(value)] for step, value in signal.points]
    return data


def run_json(run: RunReport, points: bool = True) -> dict[str, Any]:
    data = {name: getattr(run, name) for name in RunReport.__slots__ if name != "other_curves"}
    problem = run.input_problem
    return data | {
        "input_problem": problem and asdict(problem) | {"advice": list(problem.advice)},
        **{name: time_json(data[name]) for name in TIMES},
        "trials": [
            {
                "trial": it.trial,
                "params": it.params,
                "status": it.status,
                "best": number_json(it.best),
            }
            for it in run.trials
        ],
        "signals": {name: _signal_json(signal, points) for name, signal in run.signals.items()},
        "incidents": [incident_json(incident) for incident in run.incidents],
    }


def read_run(data: dict[str, Any]) -> RunReport:
    """The reverse of `run_json`. Raises `ValueError` or `LookupError` if it is not that."""
    incidents = [with_unix_times(each) for each in data["incidents"]]
    return _run_adapter().validate_python(with_unix_times(data) | {"incidents": incidents})


def with_unix_times(data: dict[str, Any]) -> dict[str, Any]:
    """In place of those in ISO 8601."""
    names = (name for name in (*TIMES, "at") if data.get(name))
    return data | {name: datetime.fromisoformat(data[name]).timestamp() for name in names}


@functools.cache
def _run_adapter() -> TypeAdapter[RunReport]:
    config = ConfigDict(arbitrary_types_allowed=True)
    return TypeAdapter(RunReport | None, config=config)  # type: ignore[arg-type]
