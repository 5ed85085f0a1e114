"""Which run a file belongs to, and under which name, labels and settings."""

import os
from collections import Counter
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import PurePath
from typing import NamedTuple

from monitor.core.formatting import printable
from monitor.core.grouping import grouped
from monitor.core.model import RunIdentity
from monitor.core.naming import STDIN, fill_template, pod_labels, reading_order, without_suffix
from monitor.core.redaction import safe_name
from monitor.parse.file_types import run_file
from monitor.settings.config import Config, RunSettings
from monitor.sources.found_run import FoundRun
from monitor.sources.joining.heads import Heads
from monitor.sources.joining.joiner import joined
from monitor.sources.joining.parts import Part, kind_of
from monitor.sources.pattern import PathPattern
from monitor.sources.search import LogSearch, split_rotated
from monitor.sources.trackers.base import TrackedRun
from monitor.sources.trackers.files import TooEarlyError
from monitor.sources.trackers.sources import describe, row_source

_STREAM_SUFFIXES = (".out", ".err", ".stdout", ".stderr")
_LONGEST_NAME = 200
#: What trainers and tools call a file whatever the job, so only its folder tells whose it is.
_NAMELESS = (
    "metrics",
    "log",
    "logs",
    "output",
    "progress",
    "results",
    "history",
    "nohup",
    "stdout",
)


class _DefaultName(NamedTuple):
    """What a file's run is called when no setting names it."""

    name: str
    origin: str  #: Absolute. Files with the same origin are one run.
    folder: PurePath  #: The run's own folder, or else the one that holds the file.
    run_id: str = ""  #: Its id in a tracker. The name is then the tracker's too.
    group: str = ""
    aliases: tuple[str, ...] = ()  #: What it is called when nothing is known of trackers.


class RunNamer:
    """Places files in runs. A name, once given, stays with its run."""

    def __init__(
        self,
        paths: Sequence[str],
        config: Config,
        name: str | None = None,
        labels: Mapping[str, str] | None = None,
    ) -> None:
        self._config, self._name, self._labels = config, name, dict(labels or {})
        self._given = set(paths)
        texts = [*paths, *(path for run in config.runs for path in run.paths)]
        #: Those of the command line, then those of the config.
        self.patterns = {text: PathPattern(text, config.exclude) for text in texts}
        self._run_settings = [(self.patterns[p], run) for run in config.runs for p in run.paths]
        of_files = [pattern for pattern in self.patterns.values() if pattern.text != STDIN]
        self._by_root = grouped(enumerate(of_files), lambda ranked: ranked[1].root)
        self._names: dict[str, str] = {}  # By origin.
        self._taken: set[str] = set()
        self._reserved: set[str] = set()
        # `a/train.log b/train.log` gives `a/train` and `b/train`: neither has the better claim.
        named = {d.origin: d for d in (_default(p.root, ()) for p in of_files if not p.parts)}
        self._disputed = Counter(name for d in named.values() for name in _candidates(d))

    def place(self, file: str, keep: str | None = None) -> FoundRun | None:
        """The run of a file, with no files listed; None if no PATH takes the file in.

        `keep` is the name that the file's run had earlier.
        """
        if file == STDIN:
            stdin, default = self.patterns.get(STDIN), _DefaultName("stdin", STDIN, PurePath())
            return self._run(stdin, STDIN, default, keep) if stdin else None
        path = os.path.abspath(file)
        roots = (path, *map(str, PurePath(path).parents))
        for _, pattern in sorted(each for root in roots for each in self._by_root.get(root, ())):
            below = pattern.below(path)
            if below is not None and not pattern.excludes(path):
                return self._run(pattern, path, _default(path, below), keep)
        return None

    def placeholder(self, pattern: PathPattern) -> FoundRun:
        """A run that stands for a PATH itself, to say that something is wrong with it."""
        settings = next((run for p, run in self._run_settings if p.text == pattern.text), None)
        settings = settings or self._settings(pattern.root)
        name = printable(pattern.text)
        name += "/" if name in self._taken else ""
        return FoundRun(RunIdentity(name, self._labels_of(settings, "")), settings, pattern.text)

    def place_again(self, files: Iterable[str], name: str) -> dict[str, FoundRun]:
        """By file: the run that each of a known run's files is in alone. One gets its `name`."""
        # A tracker's run could have any name, so it gets this one only if no other file does.
        ordered = sorted(files, key=_is_tracked)
        return {file: found for file in ordered if (found := self.place(file, keep=name))}

    @contextmanager
    def reserving(self, names: Iterable[str]) -> Iterator[None]:
        """While known runs are placed again, no file gets the name of another run."""
        self._reserved = set(names)
        yield
        self._reserved = set()

    def keep_only(self, names: Container[str]) -> None:
        """All other names are free again."""
        self._taken = {name for name in self._taken if name in names}
        self._names = {origin: name for origin, name in self._names.items() if name in names}

    def _run(
        self, pattern: PathPattern, path: str, default: _DefaultName, keep: str | None
    ) -> FoundRun:
        settings, given = self._settings(path), path == pattern.root
        flag = self._name if pattern.text in self._given or not self._given else None
        if template := flag or (settings and settings.name):
            file = PurePath(path)
            name = _shown(fill_template(template, default.name, file, default.folder))
            aliases = [fill_template(template, each, file, file.parent) for each in default.aliases]
            self._taken.add(name)
        else:
            name, aliases = self._claim(default, keep, given), list(default.aliases)
            # It may have had the bare name before, and mutes and routes may go by that.
            if given and default.name in _NAMELESS and self._disputed[default.name] <= 1:
                aliases += {default.name} - {name}
        group = {"group": default.group} if default.group else {}
        labels = {k: safe_name(v) for k, v in (group | self._labels_of(settings, path)).items()}
        joins = settings.join if settings and settings.join is not None else self._config.join
        # A file that was named by itself joins no other.
        part = (
            _part(name, path, default, pattern) if joins and not given and path != STDIN else None
        )
        identity = RunIdentity(name, labels, tuple(map(_shown, aliases)))
        return FoundRun(identity, settings, pattern.text, part=part)

    def _settings(self, path: str) -> RunSettings | None:
        matching = (
            settings
            for pattern, settings in self._run_settings
            if path == pattern.text or pattern.below(path) is not None
        )
        return next(matching, None)

    def _labels_of(self, settings: RunSettings | None, path: str) -> dict[str, str]:
        labels = {"instance": self._config.instance, **self._config.labels, **pod_labels(path)}
        return labels | (settings.labels if settings else {}) | self._labels

    def _claim(self, default: _DefaultName, keep: str | None, given: bool) -> str:
        if default.origin not in self._names:
            names = list(map(safe_name, _candidates(default)))
            if default.run_id and keep:  # It may have been renamed in the tracker.
                names.append(keep)
            undisputed = (name for name in names if not given or self._disputed[name] <= 1)
            free = [name for name in undisputed if name not in self._taken]
            passed_over = {*self._reserved, *(_NAMELESS if given and free[1:] else ())}
            others = (name for name in free if name not in passed_over)
            name = keep if keep in free else next(others, printable(default.origin))
            self._names[default.origin] = name
            self._taken.add(name)
        return self._names[default.origin]


def _default(path: str, below: tuple[str, ...]) -> _DefaultName:
    """`below` is the part of `path` under the fixed part of its PATH; empty for a named file."""
    file, tracked = PurePath(path), _tracked(path)
    if tracked and tracked.id:
        name, group = (printable(text)[:_LONGEST_NAME] for text in (tracked.name, tracked.group))
        console = ("/".join([*below[:-1], "files/output"]),) * (
            file.suffix == ".wandb" and bool(below)
        )
        return _DefaultName(
            name or tracked.id, tracked.origin, file.parent, tracked.id, group, console
        )
    own = PurePath("/", run_file(file.relative_to("/")))
    folder = PurePath(tracked.origin) if tracked else own
    if folder != file:
        name, alone = (_folder_name(each, file, below) for each in (folder, own))
        return _DefaultName(name, str(folder), folder, aliases=(alone,) * (own != folder))
    name = without_suffix("/".join(below) or file.name)
    # Files named one by one are separate runs, unless they are one job's output and errors.
    together = below or path.endswith(_STREAM_SUFFIXES)
    return _DefaultName(name, without_suffix(path) + ".*" if together else path, file.parent)


def _folder_name(folder: PurePath, file: PurePath, below: tuple[str, ...]) -> str:
    depth = len(below) - (len(file.parts) - len(folder.parts))
    return "/".join(folder.parts[-max(depth, 1) :])


def _part(name: str, path: str, default: _DefaultName, pattern: PathPattern) -> Part:
    folder = default.folder
    if default.run_id:  # It lies where its store does: `wandb/ID`, `X.db/ID` or `mlruns/N/ID`.
        store = PurePath(default.origin).parent
        folder = store.parent.parent if path.endswith("meta.yaml") else store.parent
    return Part(name, path, kind_of(path, bool(default.run_id)), str(folder), pattern.root)


def _tracked(path: str) -> TrackedRun | None:
    try:
        return describe(path)
    except (OSError, TooEarlyError):
        name = without_suffix(os.path.basename(path))
        return TrackedRun(path, name) if _is_tracked(path) else None


def _is_tracked(path: str) -> bool:
    return path.endswith(".wandb") or bool(row_source(path))


def _shown(name: str) -> str:
    return safe_name(printable(name))


def _candidates(default: _DefaultName) -> Iterator[str]:
    """The default name, then ever longer ones, for when another run has it."""
    if default.run_id:
        yield printable(default.name)
        yield printable(f"{default.name}-{default.run_id[:8]}")
    origin = default.origin.removesuffix(".*")
    folders = origin.strip("/").split("/")[: -default.name.count("/") - 1]
    for depth in range(len(folders) + 1):
        yield printable("/".join([*folders[len(folders) - depth :], default.name]))
    if os.path.basename(origin) != os.path.basename(default.name):
        yield printable(os.path.basename(origin))


def discover(
    paths: Sequence[str],
    config: Config,
    name: str | None = None,
    labels: Mapping[str, str] | None = None,
    passed_over: dict[str, str] | None = None,
) -> tuple[list[FoundRun], list[str]]:
    """The runs under `paths`, or under the config's if none is given, and a line per problem.

    `passed_over` gets the other files and folders that are there, each with the reason.
    """
    namer = RunNamer(paths, config, name, labels)
    listings = [LogSearch(namer.patterns[text]).run() for text in paths or namer.patterns]
    found = (file for listing in listings for file in sorted(listing.files, key=reading_order))
    files = {path: names[0] for path, names in grouped(found, os.path.abspath).items()}
    live = split_rotated(list(files.values()))
    runs = joined({file: run for file in live if (run := namer.place(file))}, Heads(waits=True))
    runs = [replace(run, rotated={f: live[f] for f in run.files if live[f]}) for run in runs]
    if passed_over is not None:
        others = (each for listing in listings for each in listing.passed_over.items())
        passed_over |= {file: why for file, why in others if os.path.abspath(file) not in files}
    return runs, list(dict.fromkeys(error for listing in listings for error in listing.errors))
