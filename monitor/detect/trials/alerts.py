"""What being in a trial does to an incident: its label, its words, its severity and its end."""

from dataclasses import replace
from functools import partial

from monitor.core.model import Incident, IncidentChange, Labels, incident_key
from monitor.core.snapshot import stateful
from monitor.core.trials import TRIAL, title
from monitor.detect.alert import Finding
from monitor.detect.detectors import CUSTOM
from monitor.detect.incidents.store import NOT_IN_LOG, TRAINING_FAILURES, IncidentStore
from monitor.detect.incidents.write_up import write_up
from monitor.detect.rules import Rule
from monitor.detect.trials.study import Study, Trial

#: So many trials have their alerts sent, and after them only the 8th, the 16th and so on.
_ALL_TOLD = 5
#: So many failures in a row are a page, and one more for each trial that has finished, up to ten.
_IN_A_ROW, _MOST_CREDIT = 5, 10
#: A warning waits so long for the line that ends its trial, if only that gives the parameters.
_NAMING_SECONDS = 60


@stateful
class TrialAlerts:
    """Every finding passes through here on its way to the store."""

    def __init__(self, store: IncidentStore) -> None:
        self.study = Study()
        #: The trial that a line has last ended or blamed, and at which record.
        self.last_named: tuple[Trial, int] | None = None
        self._store, self._run = store, store.run
        self._openings: dict[str, str] = {}  # Of the current trial's summaries, by id.
        self._troubled = 0  # Trials that have had an alert.
        self._held_since: float | None = None
        self._last_failure = self._page = ""  # Ids.

    def on_finding(
        self,
        rule: Rule,
        labels: Labels,
        finding: Finding,
        line: int | None,
        predicted: bool = False,
    ) -> None:
        store, key = self._store, incident_key(rule.name, labels)
        trial, is_alone = self._subject(rule), rule.kind not in NOT_IN_LOG
        if trial and is_alone and finding.severity != "info":
            if not predicted and (rule.kind in TRAINING_FAILURES or rule.kind == CUSTOM):
                trial.failing.add(key)
            if self.study.is_known:
                is_sent = not (predicted or store.lasts(trial.alert)) and self._is_told(trial)
                finding = finding._replace(severity="warning" if is_sent else "info")
        # A rule's own severity is for its alerts, or else its notes. It raises no prediction.
        applies = finding.severity != "info" or rule.config.notes
        if rule.severity and applies and (rule.severity == "info" or not predicted):
            finding = finding._replace(severity=rule.severity)
        if store.is_news(key, finding, predicted):
            of_trial = is_alone and self.study.is_known
            new = write_up(
                store, rule, labels, finding, line, predicted=predicted, of_trial=of_trial
            )
            store.put(self._stamp(trial, new) if trial else new)
            if finding.transient:
                store.end(new.id, "recovered")

    def on_death(self, trial: Trial, rule: Rule, finding: Finding, line: int | None) -> None:
        """Its alert lasts, and a note ends at once."""
        finding = finding if self._is_told(trial) else finding._replace(severity="info")
        incident = write_up(self._store, rule, (), finding, line, of_trial=True)
        is_current = trial is self.study.current  # Or else the latest steps are another's.
        incident = replace(
            incident,
            id=self._store.new_id(f"{rule.name} {trial.name}"),
            attempt=incident.attempt if is_current else trial.attempt,
            step=finding.onset_step,
            checkpoint=None,
            checkpoint_step=None,
            excerpt=incident.excerpt if is_current else incident.excerpt[-len(finding.lines) :],
        )
        incident = self._stamp(trial, incident)
        self._store.record("opened", incident)
        if not incident.is_alert:
            self._store.end(incident.id, "superseded")
        trial.alert = incident.symptom_of or incident.id
        self._last_failure = incident.id
        self.review()

    def _subject(self, rule: Rule) -> Trial | None:
        """A job that dies after a trial's last line does so in no trial, unless that failed."""
        trial, record = self.last_named or (None, -1)
        if rule.kind not in NOT_IN_LOG:
            return self.study.current
        if trial and record == self._run.record:
            return trial if trial.status == "failed" and rule.kind == "crash" else None
        return None if rule.kind == "blind" else self.study.current

    def _is_told(self, trial: Trial) -> bool:
        if trial.is_told is None:
            self._troubled += 1
            trial.is_told = self._troubled <= _ALL_TOLD or self._troubled.bit_count() == 1
        return trial.is_told

    def _named(self, trial: Trial, old_opening: str, incident: Incident) -> Incident:
        study = self.study
        opening = f"{title(study.noun.capitalize(), trial.name, trial.params)}: " * study.is_known
        if trial is study.current:
            self._openings[incident.id] = opening
        labels = incident.labels | ({TRIAL: trial.name} if opening else {})
        summary = opening + incident.summary.removeprefix(old_opening)
        return replace(incident, labels=labels, summary=summary)

    def _stamp(self, trial: Trial, incident: Incident) -> Incident:
        """All of a trial's warnings are symptoms of its first, and so one message."""
        incident = self._named(trial, "", incident)
        if not (incident.is_of_trial_alone and incident.is_alert) or incident.id == trial.alert:
            return incident
        if self._store.is_active(trial.alert):
            return replace(incident, symptom_of=trial.alert)
        if incident.key in trial.failing:
            trial.alert = incident.id
        if self._troubled > _ALL_TOLD:
            more = f"{self._troubled} trials have had an alert. The next to be sent is no. "
            return replace(incident, observations=(f"{more}{2 * self._troubled}",))
        return incident

    def rename(self) -> None:
        """The current trial's incidents take its name and parameters, as they are now known."""
        openings, self._openings = self._openings, {}
        for id_, opening in openings.items():
            if (trial := self.study.current) and id_ in self._store.by_id:
                self._store.amend(id_, partial(self._named, trial, opening))

    def hand_over(self) -> None:
        """The latest attempt proves to be the next trial's, and so do its incidents."""
        old, open_ids = self.study.current, set(self._store.open.values())
        self.study.begin_next()
        if old and (new := self.study.current):
            new.failing, old.failing = old.failing, set()
            if old.alert in open_ids:
                new.alert, new.is_told, old.alert = old.alert, old.is_told, ""
        self._openings = {id_: it for id_, it in self._openings.items() if id_ in open_ids}
        self.rename()

    def has_failure(self, trial: Trial) -> bool:
        """Whether an alert on its curves has not recovered."""
        is_open = trial is self.study.current and not trial.failing.isdisjoint(self._store.open)
        return is_open or self._store.lasts(trial.alert)

    def set_aside(self, trial: Trial) -> None:
        """Its steps are over. What is wrong with it stays so, whatever the next steps are like."""
        self.rename()
        for key in [key for key in self._store.open if key in trial.failing]:
            trial.status, self._last_failure = "failed", self._store.open[key]
            if self._store.by_id[self._last_failure].is_alert:
                del self._store.open[key]  # It lasts, and its key is free again.
        trial.failing, self.last_named = set(), None
        self._openings = {} if self.study.has_next else self._openings

    def review(self) -> None:
        """A study in which nothing works any more will not get better by itself."""
        store, failed = self._store, self.study.failed_in_a_row()
        needed = _IN_A_ROW + min(self.study.counts()["finished"], _MOST_CREDIT)
        if self._page and not failed:
            store.end(self._page, "recovered")
            self._page = ""
        elif not self._page and failed >= needed and (last := store.by_id.get(self._last_failure)):
            self._page = store.new_id("trials")
            page = replace(
                last,
                id=self._page,
                severity="critical",
                summary=f"The last {failed} {self.study.noun}s have all failed. {last.summary}",
                labels={},
                cause=last.cause and replace(last.cause, restart="no"),
                started_at=self._run.now,
                symptom_of=None,
                observations=(),
                end_reason=None,
                end_step=None,
                ended_at=None,
            )
            store.record("opened", page)

    def take(self) -> list[IncidentChange]:
        """The changes that are due. Warnings wait a little for their trial's parameters."""
        store, now = self._store, self._run.now
        may_wait = store.changes and self.study.is_in_guess and not self._run.job.signs.gone
        if may_wait and now is not None and all(it.is_of_trial_alone for _, it in store.changes):
            self._held_since = self._held_since or now
            if now - self._held_since < _NAMING_SECONDS:
                return []
        self._held_since = None
        return store.take()
