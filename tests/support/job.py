"""A job that writes to a pipeline, with the time handed in."""

from monitor.core.model import RunIdentity
from monitor.parse import ParserConfig
from monitor.pipeline.pipeline import Pipeline, Profile
from tests.support.detection import DEFAULTS

PROFILE = Profile(ParserConfig.load(), DEFAULTS)
TRACEBACK = 'Traceback (most recent call last):\n  File "train.py", line 9, in <module>\n'
MINUTE, HOUR = 60, 3600


class Job:
    def __init__(self, total=1000):
        self.pipeline = Pipeline(RunIdentity("job"), PROFILE)
        self.now, self.step, self.total = 1e9, 0, total

    def observe(self, event):
        self.pipeline.observe(event, self.now)
        return self

    def write(self, text, file="log"):
        self.pipeline.feed(file, text.encode(), self.now)
        return self

    def wait(self, seconds, chatter=""):
        for _ in range(seconds // 10):
            self.now += 10
            self.write(chatter).pipeline.tick(self.now)
        return self

    def train(self, steps, seconds=10):
        for _ in range(steps):
            self.step += 1
            of = f"/{self.total}" if self.total else ""
            self.wait(seconds).write(f"step {self.step}{of} | loss {3 + 1 / self.step}\n")
        return self

    def unreadable(self, reason):
        self.pipeline.unreadable(reason, self.now)
        return self

    @property
    def alerts(self):
        return [incident for incident in self.pipeline.incidents if incident.is_alert]

    @property
    def story(self):
        return [(alert.kind, alert.end_reason) for alert in self.alerts]

    @property
    def status(self):
        return self.pipeline.report().status
