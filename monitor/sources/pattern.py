"""A PATH as the user gave it: a file, a folder, a glob or `-`."""

import fnmatch
import os
import re
import stat
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from monitor.core.fallback import fallback
from monitor.core.naming import STDIN
from monitor.parse.file_types import NOT_A_LOG, might_be_log
from monitor.sources.links import check
from monitor.sources.trackers.mlflow_database import SUFFIXES
from monitor.sources.trackers.sources import sources_in

_WILDCARD = re.compile(r"[*?]|\[.+\]")
_NOT_RUNS = frozenset({"__pycache__", "lost+found", "node_modules", "site-packages"})


@dataclass
class PathListing:
    files: list[str] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)  #: Folders that could not be listed.
    is_stream: bool = False  #: The PATH is stdin or a pipe, which can be read only once.
    #: The other files and folders that were met, each with why it is not read.
    passed_over: dict[str, str] = field(default_factory=dict)


class PathPattern:
    """`base` is the fixed part, and `parts` are the components from the first wildcard on."""

    def __init__(self, text: str, exclude: Sequence[str] = ()) -> None:
        self.text = text
        self._exclude = {glob: _exclusion(glob) for glob in exclude}
        parts = os.path.expanduser(text).split("/")
        fixed = next((i for i, part in enumerate(parts) if _WILDCARD.search(part)), len(parts))
        if fixed < len(parts) and os.path.lexists(text):
            fixed = len(parts)  # A file may well be called `run[1].log`.
        self.base = "/".join(parts[:fixed]) or ("/" if text.startswith("/") else "")
        self.parts = tuple(part for part in parts[fixed:] if part)
        self.root = os.path.abspath(self.base)

    def below(self, path: str) -> tuple[str, ...] | None:
        """The components of an absolute path below the fixed part, if this PATH takes it in."""
        if path == self.root:
            return None if self.parts else ()
        prefix = self.root.rstrip("/") + "/"
        if not path.startswith(prefix):
            return None
        parts = tuple(path[len(prefix) :].split("/"))
        return parts if _matches(self.parts, parts) else None

    def excludes(self, path: str) -> str:
        """The glob of `exclude` that takes in this file or a folder above it, if one does.

        It is matched from any folder below the fixed part, and from the working directory.
        """
        if not self._exclude:
            return ""
        path = os.path.abspath(path)
        whole = tuple(path.split("/")[1:])
        below = tuple(path.removeprefix(self.root).split("/")[1:]) or whole[-1:]
        matching = (
            glob
            for glob, (anywhere, absolute) in self._exclude.items()
            if _matches(anywhere, below) or _matches(absolute, whole)
        )
        return next(matching, "")

    def asks_for(self, path: str) -> bool:
        """Whether the user chose this file by name or suffix, and not only its folder."""
        parts = self.below(path)
        if not self.parts or parts is None:
            return parts == ()
        return not self.parts[-1].endswith("*") and _matches(self.parts, parts, whole=True)

    def search(self) -> PathListing:
        """The regular files that match. Raises `OSError` if the fixed part cannot be reached."""
        if self.text == STDIN:
            return PathListing([STDIN], is_stream=True)
        mode = os.stat(self.root).st_mode
        listing = PathListing(is_stream=stat.S_ISFIFO(mode) and not self.parts)
        named = [] if self.parts else [self.base]
        found = self._walk(self.base, self.parts, set(), listing) if stat.S_ISDIR(mode) else named
        listing.files = [file for file in found if not self._passes_over(file, listing)]
        return listing

    def _passes_over(self, path: str, listing: PathListing) -> bool:
        if glob := self.excludes(path):
            listing.passed_over[path] = f"excluded by {glob}"
        return bool(glob)

    def _walk(
        self, folder: str, parts: tuple[str, ...], links: set[str], listing: PathListing
    ) -> Iterator[str]:
        """What matches `parts` in a folder; with no parts left, every likely log below it."""
        if folder != self.base and self._passes_over(folder, listing):
            return
        takes_all = parts in ((), ("*",), ("**",), ("**", "*"))
        if takes_all and (sources := sources_in(folder)) is not None:
            if any(path.endswith(".wandb") for path in sources):
                listing.passed_over[os.path.join(folder, "files")] = (
                    "W&B's copies, and its own logs"
                )
            yield from sources
            return
        prefix, rest = os.path.join(folder, ""), parts[1:]
        deep = not parts or parts[0] == "**"
        if deep and rest:
            yield from self._walk(folder, rest, links, listing)
        glob = "*" if deep else parts[0]
        for name, is_folder in _entries(folder, glob, listing.errors):
            path = prefix + name
            if not is_folder:
                is_likely = not glob.endswith("*") or might_be_log(name) or name.endswith(SUFFIXES)
                if is_likely and not rest:
                    yield path
                elif not rest:
                    listing.passed_over[path] = NOT_A_LOG
            elif not deep:
                yield from self._walk(path, rest, links, listing)
            elif name in _NOT_RUNS:
                listing.passed_over[path] = "such a folder holds no runs"
            elif not _loops(path, links):
                yield from self._walk(path, parts, links, listing)


def _entries(folder: str, glob: str, errors: list[str]) -> list[tuple[str, bool]]:
    """The names of the folders and regular files that match, each with whether it is a folder."""
    is_name = not _WILDCARD.search(glob)
    path = os.path.join(folder, glob) if is_name else folder or "."
    try:
        if is_name:  # The folder may be huge, or not ours to list.
            mode = os.stat(path).st_mode
            return [(glob, stat.S_ISDIR(mode))] if stat.S_ISDIR(mode) or stat.S_ISREG(mode) else []
        check(path)
        with os.scandir(path) as scan:
            return [
                (it.name, it.is_dir())
                for it in scan
                if _name_matches(it.name, glob) and _is_wanted(it)
            ]
    except OSError as error:
        if not isinstance(error, FileNotFoundError | NotADirectoryError):
            errors.append(f"{path}: {error.strerror}")
        return []


@fallback(False)  # A link that leads nowhere.
def _is_wanted(entry: os.DirEntry[str]) -> bool:
    return entry.is_file() or entry.is_dir()


def _loops(folder: str, links: set[str]) -> bool:
    """Whether a folder is a link back up, or to where another link has led already."""
    if not os.path.islink(folder):
        return False
    target = os.path.realpath(folder)
    seen = target in links
    links.add(target)
    return seen or Path(folder).parent.resolve().is_relative_to(target)


def _exclusion(glob: str) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Its components: to match at any depth, and to match an absolute path."""
    absolute = os.path.abspath(os.path.expanduser(glob))
    return ("**", *glob.rstrip("/").split("/")), tuple(absolute.split("/")[1:])


def _name_matches(name: str, glob: str) -> bool:
    """As in a shell, a wildcard does not match the dot that hides a name."""
    return (glob.startswith(".") or not name.startswith(".")) and fnmatch.fnmatchcase(name, glob)


def _matches(globs: tuple[str, ...], names: tuple[str, ...], whole: bool = False) -> bool:
    """Whether `globs` match all of `names` or, unless `whole`, a folder at their start."""
    if not globs:
        return not (whole and names)
    if globs[0] == "**":
        return any(_matches(globs[1:], names[skip:], whole) for skip in range(len(names) + 1))
    return (
        bool(names) and _name_matches(names[0], globs[0]) and _matches(globs[1:], names[1:], whole)
    )
