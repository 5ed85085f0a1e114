"""Everything that follows from the flags, the variables and the files that they name."""

import hashlib
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from monitor.core.fallback import fallback
from monitor.core.naming import check_template
from monitor.errors import UserError
from monitor.pipeline.pipeline import Profile
from monitor.pipeline.profiles import Profiles
from monitor.settings.config import config_path, load_config
from monitor.sources.discover import RunNamer
from monitor.sources.found_run import FoundRun


@dataclass(frozen=True, kw_only=True)
class WatchOptions:
    """The command line of `watch`."""

    paths: Sequence[str] = ()
    config: Path | None = None
    flags: Mapping[str, Any] = field(default_factory=dict)  #: By config key.
    name: str | None = None
    replay: bool = False
    final_on_exit: bool = False
    own_job: bool = False  #: Under `run`: only standard input is a PATH, and its job is ours.


class RunConfig(NamedTuple):
    """A run's name and settings. The digests tell what a reload or a restart has changed."""

    found: FoundRun
    profile: Profile
    reading: str
    judging: str
    job_over: bool  #: Whether the end of its input is the end of the job.


class LoadedConfig:
    """Raises `UserError` for anything wrong in them. A reload makes a new one."""

    def __init__(self, options: WatchOptions) -> None:
        self.options = options
        self.file = config_path(options.config)
        self.config = config = load_config(self.file, options.flags)
        self.stamp = self.current_stamp()
        self.token = config.read_token(
            "RUNVITALS_TOKEN_FILE" if os.environ.get("RUNVITALS_TOKEN_FILE") else self.file
        )
        for receiver in config.receivers:
            try:
                receiver.check()
            except UserError as error:
                raise UserError(f"{self.file}: {error}") from None
        self.profiles = Profiles(config, origin=str(self.file or ""))
        try:
            name = options.name and check_template(options.name)
        except ValueError as error:
            raise UserError(f"--name: {error}") from None
        self.namer = RunNamer(options.paths, config, name, options.flags.get("labels"))
        if options.own_job:
            self.namer.patterns = {path: self.namer.patterns[path] for path in options.paths}
        self._rules = _digest(config.forecaster, _stamps(config.rules, config.forecaster.model))

    def run_config(self, found: FoundRun) -> RunConfig:
        own = found.settings
        reading = _digest(own.signals, own.patterns) if own else _digest({}, [])
        judging = _digest(self._rules, own.detectors if own else {}, found.identity)
        return RunConfig(
            found, self.profiles.of(found), reading, judging, self.options.final_on_exit
        )

    def current_stamp(self) -> object:
        """Differs from `stamp` once a file that the settings come from has changed."""
        config = self.config
        return _stamps(self.file, config.rules, config.token_file, config.forecaster.model)


def _stamps(*paths: Path | None) -> list[tuple[int, int, int] | None]:
    return [_stamp(path) for path in paths if path]


@fallback(None)
def _stamp(path: Path) -> tuple[int, int, int]:
    status = os.stat(path)
    return status.st_ino, status.st_size, status.st_mtime_ns


def _digest(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:16]
