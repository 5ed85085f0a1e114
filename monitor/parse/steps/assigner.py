"""Decides where each entry belongs: a new record, the current one, a new attempt, or nowhere.

Logs hold several counts and several kinds of entries. The weightiest kind seen so far *leads*: its
entries open records. Other entries add their values to the record that is open.
"""

import re
from dataclasses import dataclass

from monitor.events import JobFinished
from monitor.parse.keys.schema import EntryKind, EntrySchema
from monitor.parse.steps.bars import Bars
from monitor.parse.steps.counter import Move, StepCounter, whole
from monitor.parse.steps.inference import StepInference
from monitor.parse.steps.progress import RunProgress
from monitor.parse.steps.recorder import Recorder
from monitor.parse.steps.selection import SHORT_STREAK, outlasts
from monitor.snapshot import stateful

_ON, _STAYS, _LAGS, _BACK = Move
_GROUP, _SIDE_VALUE = EntryKind.GROUP, EntryKind.SIDE_VALUE
_OF_A_RANK = re.compile(r"(?:rank|worker|gpu|node|proc)[-_.]?\d", re.IGNORECASE)
#: Another rank's steps are copies, until it has printed this many while the leading one was silent.
_RANK_SILENCE = 256
_MOST_RIVALS = 16
#: A count with no values that goes back before this many records counted something else.
_SURE_COUNT = 20


@stateful
@dataclass(slots=True)
class _PrimaryCounter:
    source: str
    counter: StepCounter | None  #: None if its entries print no step.
    weight: int
    rank: float | None = None
    opened: int = 0
    ignored: int = 0  #: Entries of other ranks since its last.
    last: dict[str, float] | None = None


@stateful
@dataclass(slots=True)
class _CandidateCounter:
    counter: StepCounter
    successor: bool  #: Its file was begun after the job had ended.
    streak: int = 0
    since: int = 0  #: The lead's count of records when the streak began.


@stateful
class StepAssigner:
    def __init__(self, progress: RunProgress) -> None:
        self.progress = progress
        self.recorder = Recorder(progress)
        self.lead: _PrimaryCounter | None = None
        self._rivals: dict[tuple[str, str], _CandidateCounter] = {}
        self._bars = Bars()
        self._stepless = StepInference(progress, self._bars)
        self._epoch: float | None = None
        self._epochs: float | None = None

    def take(
        self,
        source: str,
        schema: EntrySchema,
        values: dict[str, float],
        line: int | None,
        text: str,
    ) -> None:
        """Place one entry. `values` are by role."""
        if "epoch" in values:
            self._note_epoch(values)
        if schema.has_placeholders:
            if values.get("loss_scale", 0) < 0:
                del values["loss_scale"]
            if values.get("loss") == -1 and not schema.reinforcement:
                del values["loss"]  # Pipeline stages other than the last have no loss.
        step = whole(values.get("step")) if schema.counter else None
        lead = self.lead
        counter = lead and lead.counter
        if step is None:
            self._without_step(source, schema, values, line, text)
        elif not (
            lead
            and counter
            and counter.name == schema.counter
            and counter.source == source
            and (schema.kind > _SIDE_VALUE) == (lead.weight > _SIDE_VALUE)
        ):
            self._other_count(source, schema, values, step, line, text)
        elif values.get("rank") == lead.rank or self._rank_leads(
            lead, values, step > counter.printed
        ):
            lead.ignored = 0
            self._advance(lead, counter, counter.move(step, self._epoch, self.progress.ended),
                          schema, values, line, text)  # fmt: skip
        if schema.closing:
            self.progress.emit(JobFinished(), line, text)

    def _note_epoch(self, values: dict[str, float]) -> None:
        self._epoch = values["epoch"]
        self._epochs = values.get("epochs", self._epochs)

    def bar(
        self,
        source: str,
        schema: EntrySchema,
        values: dict[str, float],
        line: int | None,
        text: str,
    ) -> None:
        """Place one drawing of a progress bar."""
        progress, bars, lead = self.progress, self._bars, self.lead
        if schema.kind is EntryKind.BAR and not (lead and lead.weight >= EntryKind.BAR):
            bars.prefer(whole(values.get("total")))
        epoch = values.get("epoch", self._epoch if lead is None or lead.counter else None)
        move = bars.see(source, values, epoch, progress.ended)
        counter = bars.main
        if move is None or counter is None or counter.printed < 1:
            return
        if "epoch" in values:
            self._epoch, self._epochs = epoch, values.get("epochs", self._epochs)
        if bars.rate is not None:
            values["rate"] = bars.rate
        weight = EntryKind.BAR if schema.kind is EntryKind.BAR else EntryKind.COUNTER
        if lead and lead.counter is counter:
            lead.weight = max(lead.weight, weight)
            self._advance(lead, counter, move, schema, values, line, text)
        elif self._gives_way(weight) or (lead and lead.weight == weight and lead.counter):
            if weight is EntryKind.BAR or counter.advances > SHORT_STREAK:
                lead = self._take_lead(source, counter, weight, values, line)
                self._advance(lead, counter, _ON, schema, values, line, text)
        elif move is _ON and not counter.wrapped and "epoch" not in values:
            self._follow_bar(counter, line, text)

    def _follow_bar(self, bar: StepCounter, line: int | None, text: str) -> None:
        """A bar that keeps pace with the leading entries tells how long the run is."""
        progress = self.progress
        if self._bars.is_proven or (
            progress.stride and abs(bar.step - (progress.step or 0)) <= 2 * progress.stride
        ):
            progress.plan(bar.total)
            if bar.printed == bar.total:
                progress.emit(JobFinished(), line, text)

    def _advance(
        self,
        lead: _PrimaryCounter,
        counter: StepCounter,
        move: Move,
        schema: EntrySchema,
        values: dict[str, float],
        line: int | None,
        text: str,
    ) -> None:
        progress, recorder = self.progress, self.recorder
        if move is not _ON:
            if move is _LAGS:
                return
            if move is _BACK and lead.weight == EntryKind.COUNTER and lead.opened < _SURE_COUNT:
                progress.forget_records()
                self.lead = None
                return
            if move is _BACK:
                self._new_attempt(line)
            elif not (schema.repeats and values != lead.last and self._is_repeat(schema)):
                recorder.record(lead.source, True, schema, values, line, text, False)
                return
        if "skips" in values:
            recorder.skips.count(values["skips"], line, text)
        if counter.printed <= counter.first:
            recorder.speed.restart()
        if schema.kind > lead.weight:
            lead.weight = schema.kind
        lead.opened += 1
        lead.last = values
        progress.open_record(counter.step)
        recorder.record(lead.source, True, schema, values, line, text, True)
        if "total" in values:
            self._check_total(counter, values["total"], line, text)

    def _check_total(self, counter: StepCounter, total: float, line: int | None, text: str) -> None:
        """A total is the end of the run if it is not just the end of an epoch."""
        counter.total = whole(total)
        epoch = self._epoch
        if epoch is None or not epoch.is_integer() or counter.name in _RUN_WIDE:
            final = not counter.wrapped
            self.progress.plan(counter.total if final else None)
        else:
            final = epoch == self._epochs
        if final and counter.at_total():
            self.progress.emit(JobFinished(), line, text)

    def _other_count(
        self,
        source: str,
        schema: EntrySchema,
        values: dict[str, float],
        step: int,
        line: int | None,
        text: str,
    ) -> None:
        progress, lead, weight = self.progress, self.lead, schema.kind
        if weight is not EntryKind.COUNTER and self._gives_way(weight):
            self._rivals.pop((source, schema.counter or ""), None)
        rival = self._rival(source, schema.counter or "")
        counter = rival.counter
        move = counter.move(step, self._epoch, progress.ended)
        if "total" in values:
            counter.total = whole(values["total"])
        if move is _ON or move is _BACK:
            opened = lead.opened if lead else 0
            rival.streak = rival.streak + 1 if rival.since == opened and move is _ON else 1
            rival.since = opened
            credible = weight is not EntryKind.COUNTER or rival.streak >= SHORT_STREAK
            if credible and (self._gives_way(weight) or self._is_outlasted(rival, weight)):
                lead = self._take_lead(source, counter, weight, values, line)
                self._advance(lead, counter, _ON, schema, values, line, text)
                return
            self._stepless.heading(counter, move is _BACK, line)
        if "skips_so_far" in values:
            self.recorder.skips.total(values["skips_so_far"], line, text)
        if lead is None or not schema.matches:
            self.recorder.note(schema)
        elif source == lead.source:
            self.recorder.record(source, True, schema, values, line, text, False)
        elif move is not _STAYS:
            self.recorder.record(source, False, schema, values, line, text, False, counter.step)

    def _without_step(
        self,
        source: str,
        schema: EntrySchema,
        values: dict[str, float],
        line: int | None,
        text: str,
    ) -> None:
        progress, lead, weight = self.progress, self.lead, schema.kind
        if schema.counter:  # Its step is no whole number, so it is something else.
            weight = EntryKind.GROUP if weight is EntryKind.STEPPED else EntryKind.NONE
        if weight < _SIDE_VALUE:
            if lead and (schema.matches or schema.paced):
                leads = source == lead.source
                self.recorder.record(source, leads, schema, values, line, text, False)
            elif lead is None or schema.style == "data" or schema.trainer:
                self.recorder.note(schema)
            return
        if lead is None or (weight > lead.weight and self._gives_way(weight)):
            if lead and lead.counter is None and lead.opened == 1 and weight < _GROUP:
                lead.weight, opens = weight, False  # A later line of the first block.
            else:
                lead, opens = self._take_lead(source, None, weight, values, line), True
        elif (weight >= lead.weight or weight == _GROUP) and source == lead.source:
            opens = self._is_repeat(schema) or (not lead.counter and self._stepless.is_headed())
        else:
            opens = not lead.counter and source == lead.source and self._stepless.is_headed()
        if opens:
            if values.get("rank") != lead.rank and not self._rank_leads(lead, values, False):
                return
            if not self._open_without_step(lead, schema, values, line):
                return
        self.recorder.record(source, source == lead.source, schema, values, line, text, opens)
        if opens and self._stepless.is_last(values):
            progress.emit(JobFinished(), line, text)

    def _open_without_step(
        self, lead: _PrimaryCounter, schema: EntrySchema, values: dict[str, float], line: int | None
    ) -> bool:
        place = self._stepless.place(lead.source, schema, values, line, lead.counter is not None)
        if place is None:
            return False
        step, went_back = place
        if went_back and self.progress.attempt_records:
            self._new_attempt(line)
        lead.opened += 1
        lead.ignored = 0
        self.progress.open_record(step)
        return True

    def _is_repeat(self, schema: EntrySchema) -> bool:
        """Whether the current record already has a value from one of these keys."""
        filled, holds = self.progress.filled, self.recorder.bindings.holds
        return any(key_match.signal in filled and holds(key_match) for key_match in schema.matches)

    def _rank_leads(self, lead: _PrimaryCounter, values: dict[str, float], is_ahead: bool) -> bool:
        lead.ignored += 1
        if is_ahead or lead.ignored > _RANK_SILENCE or self.progress.ended:
            lead.rank = values.get("rank")
            return True
        return False

    def _rival(self, source: str, name: str) -> _CandidateCounter:
        rival = self._rivals.get((source, name))
        if rival is None:
            if len(self._rivals) >= _MOST_RIVALS:
                del self._rivals[next(iter(self._rivals))]
            successor = self.progress.ended and not _OF_A_RANK.search(source)
            rival = self._rivals[source, name] = _CandidateCounter(
                StepCounter(source, name), successor
            )
        return rival

    def _is_settled(self, lead: _PrimaryCounter) -> bool:
        """A lead that has proved itself is not given up for one weightier entry."""
        sure = lead.weight in (EntryKind.SIDE_STEP, _GROUP, EntryKind.STEPPED)
        sure |= lead.counter is None and self._stepless.counted
        return sure and lead.opened > SHORT_STREAK

    def _gives_way(self, weight: int) -> bool:
        lead = self.lead
        if lead is None or weight <= lead.weight:
            return lead is None
        return not self._is_settled(lead) or (weight, lead.weight) == (
            EntryKind.STEPPED,
            EntryKind.SIDE_STEP,
        )

    def _is_outlasted(self, rival: _CandidateCounter, weight: int) -> bool:
        lead, counter = self.lead, rival.counter
        if lead is None:
            return False
        # A loss that was mentioned in passing does not outweigh a timer that counts the steps.
        in_passing = (lead.weight, weight) == (
            EntryKind.LOOSE,
            EntryKind.SIDE_STEP,
        ) and lead.opened == 1
        if weight < lead.weight and not in_passing:
            return False
        if counter.source == lead.source:
            return outlasts(rival.streak, lead.opened)
        # Another file: the log of a later job, or of another rank, whose steps are copies.
        resumed = lead.counter is not None and counter.first > lead.counter.first
        ahead = counter.step > (self.progress.step or 0) and rival.streak >= SHORT_STREAK
        return rival.successor or ahead or (resumed and rival.streak >= SHORT_STREAK)

    def _take_lead(
        self,
        source: str,
        counter: StepCounter | None,
        weight: int,
        values: dict[str, float],
        line: int | None,
    ) -> _PrimaryCounter:
        progress, old = self.progress, self.lead
        if old and not self._is_settled(old) and (weight > old.weight or old.opened <= 1):
            progress.forget_records()
            self.recorder.start_over()
            self._stepless.start_over()
        elif old and counter and counter.step < (progress.step or 0):
            self._new_attempt(line)
        if counter:
            self._rivals.pop((source, counter.name), None)
        self.lead = _PrimaryCounter(source, counter, weight, values.get("rank"))
        return self.lead

    def _new_attempt(self, line: int | None) -> None:
        self.progress.new_attempt(line)
        self.recorder.speed.restart()


#: Counts that run through the epochs.
_RUN_WIDE = frozenset({"global step", "global steps", "current steps", "num updates"})
