"""Matching incidents by their labels, for routes and for mutes."""

import glob
from collections.abc import Iterable
from datetime import UTC, datetime
from fnmatch import fnmatchcase
from typing import Annotated

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field

from monitor.core.formatting import printable
from monitor.reports.report import RunReport

#: Shell-style patterns by label. Every label must match one of its patterns.
Match = dict[str, Annotated[list[str], BeforeValidator(lambda v: v if type(v) is list else [v])]]
#: The labels that tell one incident of a run from another.
_INCIDENT_LABELS = ("kind", "severity", "alertname", "rank", "cause", "component", "trial")


class Settings(BaseModel):
    model_config = ConfigDict(
        defer_build=True,
        extra="forbid",
        frozen=True,
        coerce_numbers_to_str=True,
        hide_input_in_errors=True,
    )


def matches(match: Match, labels: dict[str, str], aliases: Iterable[str] = ()) -> bool:
    """A missing label counts as empty, and `run` may also match one of the run's `aliases`.

    A value with brackets in it also matches itself.
    """
    return all(
        any(
            value in patterns or any(fnmatchcase(value, pattern) for pattern in patterns)
            for value in (labels.get(name, ""), *(aliases if name == "run" else ()))
        )
        for name, patterns in match.items()
    )


def may_match(match: Match, run: RunReport) -> bool:
    """Whether some incident of the run could."""
    of_run = {key: each for key, each in match.items() if key not in _INCIDENT_LABELS}
    return matches(of_run, run.labels | {"run": run.run}, run.aliases)


def _zoned(moment: datetime) -> datetime:
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


class MuteSettings(Settings):
    """Holds back what matches. What is still wrong when the mute runs out is sent then."""

    match: Match = Field(min_length=1)
    until: Annotated[datetime, AfterValidator(_zoned)]
    comment: str = ""

    @property
    def ends_at(self) -> float:
        return self.until.timestamp()

    @property
    def words(self) -> str:
        """A bracket in a run's name is shown as itself, and not as its pattern `[[]`."""
        words = " ".join(f"{key}={','.join(each)}" for key, each in self.match.items())
        return printable(words.replace("[[]", "["))

    @property
    def is_partial(self) -> bool:
        """Whether it holds back only some of a run's alerts."""
        return not self.match.keys().isdisjoint(_INCIDENT_LABELS)

    def names_only(self, run: RunReport) -> bool:
        """Whether it could match no other run."""
        return {*self.match.get("run", "*")} <= {*map(glob.escape, (run.run, *run.aliases))}

    def concerns(self, run: RunReport) -> bool:
        return may_match(self.match, run)
