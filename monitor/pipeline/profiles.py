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
        self._rules_path = config.rules
        self.forecaster = _load_forecaster(config.forecaster)
        rules = Rules.load(self._rules_path)
        parser_config = ParserConfig.load(raw_keys=rules.raw_keys, causes=rules.causes)
        default = Profile(parser_config, rules, self.forecaster)
        self._profiles = {id(None): default}
        self._entries = config.runs  # Kept alive, since they are looked up by id.
        for index, run in enumerate(self._entries):
            key = f"{origin or 'config'}: runs[{index}]"
            own = run.signals or run.patterns or run.detectors
            self._profiles[id(run)] = self._build(run, key, rules) if own else default

    def of(self, run: FoundRun) -> Profile:
        return self._profiles[id(run.settings)]

    def _build(self, run: RunSettings, key: str, rules: Rules) -> Profile:
        if run.detectors:
            rules = Rules.load(self._rules_path, run.detectors, key)
        try:
            parser_config = ParserConfig.load(
                run.signals, run.patterns, rules.raw_keys, causes=rules.causes
            )
        except UserError as error:
            raise UserError(f"{key}: {error}") from None
        return Profile(parser_config, rules, self.forecaster)


def _load_forecaster(settings: ForecasterSettings) -> Forecaster | None:
    if not settings.enabled:
        return None
    try:
        return Forecaster.load(settings.model)
    except UserError as error:
        log.warning("%s; carrying on without forecasts", error)
        return None
