"""What runs and rotated logs are called. Nothing here touches a file."""

import re
import socket
import string
from collections.abc import Mapping
from pathlib import PurePath

#: The name of standard input, which under `run` is the job's own output.
STDIN = "-"
#: Of code, settings and documents.
SOURCE_SUFFIXES = "py ipynb sh sbatch cu cpp c h js css html md rst yaml yml toml ini cfg conf"
_FIELDS = ("run", "parent", "stem", "file", "namespace", "pod", "container")
#: A suffix has a letter first, so `lr0.001` and `job.12345` keep their ends.
_SUFFIX = re.compile(r"(?<=[^/.])(\.[A-Za-z][A-Za-z0-9]{0,5})?(\.gz)?$")
_ROTATED = re.compile(
    r"(?P<live>.+?)(?:\.(?P<number>\d{1,3})|[-.](?P<date>20\d\d-?\d\d-?\d\d[-_\d]*))(?:\.gz)?"
)
_EVENTS = re.compile(r"tfevents\.\d+\.(?P<host>[^/]+)\.(?P<pid>\d+)\.\d+(?:\.v2)?$")
_POD_LOGS = (
    re.compile(
        r"/(?P<namespace>[a-z0-9-]+)_(?P<pod>[a-z0-9.-]+)_[0-9a-f-]+"
        r"/(?P<container>[a-z0-9-]+)/\d+\.log$"
    ),
    re.compile(
        r"/(?P<pod>[a-z0-9.-]+)_(?P<namespace>[a-z0-9-]+)"
        r"_(?P<container>[a-z0-9-]+)-[0-9a-f]{64}\.log$"
    ),
)


def without_suffix(path: str) -> str:
    return _SUFFIX.sub("", path, count=1)


def is_trainer_state(path: str) -> bool:
    """The Hugging Face Trainer's history, which it writes last into each checkpoint."""
    return path.rpartition("/")[2] == "trainer_state.json"


def holds_errors(path: str) -> bool:
    return path.endswith((".err", "stderr", "stderr.log"))


def writer_of_events(path: str) -> int:
    """The process id in the name of a TensorBoard file of this host; else 0."""
    match = _EVENTS.search(path)
    return int(match["pid"]) if match and match["host"] == socket.gethostname() else 0


def reading_order(path: str) -> list[str | int]:
    """A sort key for a run's files, under which `checkpoint-20` comes before `checkpoint-100`.

    A run folder's own `trainer_state.json` is written after its checkpoints, a failure after the
    checkpoint to go back to, and the console's last words and a job's errors after its steps.
    """
    parts = re.split(r"([0-9]{1,18})", path)
    numbered = (int(part) if index % 2 else part for index, part in enumerate(parts))
    stage = (not is_trainer_state(path)) + path.endswith((".log", ".out", ".txt"))
    return [holds_errors(path), stage, -path.count("/"), *numbered]


def trial_folder(path: str) -> str:
    """The innermost folder of the path whose name is a number, as `multirun/DAY/TIME/3`; or ''."""
    match = re.match(r"(?:.*/)?\d{1,6}(?=/)", path)
    return match[0] if match else ""


def rotation(path: str) -> tuple[str, tuple[int, str]] | None:
    """For `train.log.2.gz` or `0.log.20270115-080000`: the live file, and a key, oldest first."""
    match = _ROTATED.fullmatch(path)
    return match and (match["live"], (-int(match["number"] or 0), match["date"] or ""))


def pod_labels(path: str) -> dict[str, str]:
    """The namespace, pod and container that the path of a Kubernetes log spells out."""
    matches = (layout.search(path) for layout in _POD_LOGS)
    return next((match.groupdict() for match in matches if match), {})


def check_template(template: str) -> str:
    try:
        parts = list(string.Formatter().parse(template))
    except ValueError:
        raise ValueError("unbalanced braces; write {{ or }} for a brace itself") from None
    for _, field, spec, conversion in parts:
        if field is not None and (field not in _FIELDS or spec or conversion):
            known = ", ".join(f"{{{name}}}" for name in _FIELDS)
            raise ValueError(f"unknown field {{{field}}}; the fields are {known}")
    return template


def fill_template(template: str, run: str, file: PurePath, folder: PurePath) -> str:
    fields: Mapping[str, str] = {
        **dict.fromkeys(_FIELDS, ""),
        **pod_labels(str(file)),
        "run": run,
        "parent": folder.name,
        "stem": without_suffix(file.name),
        "file": file.name,
    }
    return template.format_map(fields).strip("/") or run


def is_source(path: str) -> bool:
    """Whether, by its name, a person wrote this text."""
    return PurePath(path).suffix[1:].lower() in SOURCE_SUFFIXES.split()
