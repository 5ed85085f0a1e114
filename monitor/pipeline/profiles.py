"""From settings to the parser config, rules and forecaster of each run."""

from __future__ import annotations

import logging
from typing import TYPE_CHECKING

from monitor.detect import Rules
from monitor.errors import UserError
from monitor.forecast import Forecaster
from monitor.parse import ParserConfig
from monitor.pipeline.pipeline import Profile

if TYPE_CHECKING:
    from monitor.settings.config import Config, ForecasterSettings, RunSettings
    from monitor.sources.found_run import FoundRun

log = logging.getLogger(__name__)


class Profiles:
    """Builds every profile at once, so that a bad rule is found before any log is read."""

    def __init__(self, config: Config, origin: str = "") -> None:
        """`origin` names the config file in errors."""
        rules = Rules.load(config.rules)
        parser_config = ParserConfig.load(raw_keys=rules.raw_keys, causes=rules.causes)
        self._default = Profile(parser_config, rules, _load_forecaster(config.forecaster))
        self._config = config  # Its runs are kept alive, since they are looked up by id.
        self._own = {
            id(run): self._build(run, f"{origin or 'config'}: runs[{index}]")
            for index, run in enumerate(config.runs)
            if run.signals or run.patterns or run.detectors
        }

    def of(self, run: FoundRun) -> Profile:
        return self._own.get(id(run.settings), self._default)

    def _build(self, run: RunSettings, key: str) -> Profile:
        rules = (
            Rules.load(self._config.rules, run.detectors, key)
            if run.detectors
            else self._default.rules
        )
        try:
            parser_config = ParserConfig.load(
                run.signals, run.patterns, rules.raw_keys, causes=rules.causes
            )
        except UserError as error:
            raise UserError(f"{key}: {error}") from None
        return Profile(parser_config, rules, self._default.forecaster)


def _load_forecaster(settings: ForecasterSettings) -> Forecaster | None:
    try:
        return Forecaster.load(settings.model) if settings.enabled else None
    except UserError as error:
        log.warning("%s; carrying on without forecasts", error)
        return None
