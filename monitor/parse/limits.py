"""How much one piece of a log may hold. A piece past a limit is skipped and counted."""

from typing import Protocol

LINE_BYTES = 1 << 20
ENTRY_BYTES = 16 << 20
NESTING = 32
KEYS = 4096
#: So many of a run's keys are listed and can be plotted. Signals are read from any key.
LISTED_KEYS = 500
#: Of a line that is read, this many bytes are kept to be shown.
KEPT_TEXT = 4096

EXPLANATIONS = {
    "long_line": f"line longer than {LINE_BYTES >> 20} MiB",
    "large_entry": f"JSON entry or binary record larger than {ENTRY_BYTES >> 20} MiB",
    "deep_nesting": f"JSON nested more than {NESTING} deep",
    "many_keys": f"entry with more than {KEYS} keys",
    "bad_checksum": "TensorBoard record that is damaged",
    "bad_record": "W&B or MLflow record that is damaged",
    "bad_json": "entry that is not valid JSON",
    "bad_number": "cell of a signal's column that is not a plain number",
    "bad_row": "table row that does not fit its header",
    "no_step": "long stretch at the end with no step that was read; see scan --explain",
    "newest_first": "run of steps that count down; sort the rows oldest first",
    "bad_gzip": "gzip data that is damaged or cut short",
    "binary": "binary data that is no log format",
}


class SkippedError(Exception):
    """A piece cannot be read. The argument is the reason under which it is counted."""


class SkipCounter(Protocol):
    def unreadable(self, reason: str) -> None: ...


def explain(reason: str) -> str:
    return EXPLANATIONS[reason]
