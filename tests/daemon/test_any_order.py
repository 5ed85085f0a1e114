"""Whatever happens to a job, its files and the daemon, the receiver hears of each failure once."""

import random

import pytest

from monitor.core import snapshot
from tests.support.eventful_job import EventfulJob, disagreements, heard

pytestmark = pytest.mark.slow

RUN, TURNS = "job/train", 40


class World:
    """Each public method is one thing that may happen. It does nothing where it cannot."""

    def __init__(self, harness, monkeypatch, rng, joined):
        self._harness, self._monkeypatch, self._rng = harness, monkeypatch, rng
        (harness.folder / "rules.yaml").write_text("detectors: {stall: {min_seconds: 3600}}")
        hook = {"type": "webhook", "url": harness.hook.url, "merge_symptoms": False}
        harness.configure(rules="rules.yaml", receivers=[hook], retention_seconds=1e9)
        harness.start()
        self._job = EventfulJob(harness.folder / "logs/job", joined)
        self._job.train(100)
        self._stalled = False
        harness.cycle()

    def train(self):
        self._job.train(self._rng.randrange(60, 120))
        self._stalled = False

    def go_nan(self):
        if self._job.may_go_nan:
            self._job.go_nan()
            self._stalled = False

    def die(self):
        self._job.die()
        self._stalled = False

    def hang(self):
        if not (self._job.dead or self._job.ends_on_nan or self._stalled):
            self._harness.cycle(400_000).cycle(1)
            self._stalled = True

    def rerun(self):
        self._job.rerun()
        self._stalled = False

    def roll_back(self):
        if steps := self._job.checkpoints():
            self._job.roll_back(self._rng.choice(steps))
            self._stalled = False

    def copy_over(self):
        meanwhile = self._rng.choice([self._poll, self._poll, self.kill, self.upgrade])
        self._job.copy_over(self._rng.choice([0, self._rng.random()]), meanwhile)

    def rotate(self):
        self._job.rotate()

    def save(self):
        self._harness.save()

    def kill(self):
        self._harness.start()

    def upgrade(self):
        version = str(self._rng.random())
        self._monkeypatch.setattr(snapshot, "version", lambda: version)
        self._harness.start()

    def step_clock(self):
        self._harness.step_clock(self._rng.choice([-900, 900]))

    def _poll(self):
        self._harness.cycle(2)

    def _faults(self):
        harness = self._harness.cycle(1).cycle(31).cycle(1)
        harness.sent()
        believed = [i for i in harness.runs()[RUN].incidents if i.active and i.is_alert]
        faults = disagreements(self._job, heard(harness.hook, RUN), [i.id for i in believed])
        kinds = {incident.kind for incident in believed}
        stalled = "stall" in kinds and not self._job.dead  # A hang stays open after a death.
        if (stalled, "crash" in kinds) != (self._stalled, self._job.dead):
            faults.append(f"stalled: {self._stalled}, dead: {self._job.dead}, open: {kinds}")
        return faults


EVENTS = [name for name in vars(World) if not name.startswith("_")]


@pytest.mark.parametrize("joined", [False, True], ids=["one file", "joined"])
@pytest.mark.parametrize("seed", range(4))
def test_each_failure_is_sent_once_and_the_last_word_is_true(harness, monkeypatch, seed, joined):
    rng, story = random.Random(seed), []
    world = World(harness, monkeypatch, rng, joined)
    for _ in range(TURNS):
        story.append(rng.choice([*EVENTS, "train", "go_nan"]))
        getattr(world, story[-1])()
        if rng.random() < 0.3:  # Before the daemon has seen it.
            story.append(rng.choice(["kill", "upgrade"]))
            getattr(world, story[-1])()
        assert not (faults := world._faults()), f"{faults} after: {story}"
