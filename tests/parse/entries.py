"""What the text format gives its sink, before any step is counted."""

from monitor.parse.formats.text.reader import TextFormat
from tests.support.logs import PARSER_CONFIG


class Collector:
    config, step, observer = PARSER_CONFIG, None, None
    own_steps = 1

    def __init__(self):
        self.entries, self.events, self.skips, self.unread = [], [], [], []
        self.observer = None

    def entry(self, entry):
        self.entries.append(entry)

    def event(self, event, line=None, text=""):
        self.events.append(event)

    def skip_message(self, event, numbers, *_):
        self.skips.append(numbers)

    def unreadable(self, reason):
        self.unread.append(reason)

    def note_end(self, line):
        pass

    def count_lines(self, count):
        pass

    @property
    def rows(self):
        """Each entry's numbers by key."""
        return [dict(zip(e.schema.keys, e.numbers, strict=True)) for e in self.entries]

    def column(self, key):
        return [row[key] for row in self.rows if key in row]


def collect(log):
    sink = Collector()
    text = TextFormat("log", sink, None)
    text.feed(log if type(log) is bytes else log.encode() + b"\n")
    text.close()
    return sink
