"""A PATH as the user gave it: a file, a folder, a glob or `-`."""

import fnmatch
import functools
import os
import re
import stat
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from monitor.core.naming import STDIN
from monitor.parse.file_types import NOT_A_LOG, might_be_log
from monitor.sources.links import check
from monitor.sources.trackers import mlflow_database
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
        return parts if _matches(self.parts, parts, whole=False) else None

    def excludes(self, path: str) -> str:
        """The glob of `exclude` that takes in this file or a folder above it, if one does.

        It is matched from any folder below the fixed part, and from the working directory.
        """
        if not self._exclude:
            return ""
        path = os.path.abspath(path)
        whole = tuple(path.split("/")[1:])
        below = tuple(path.removeprefix(self.root).split("/")[1:]) or whole[-1:]
        for glob, (anywhere, absolute) in self._exclude.items():
            if _matches(anywhere, below, whole=False) or _matches(absolute, whole, whole=False):
                return glob
        return ""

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
        listing = PathListing()
        if stat.S_ISDIR(mode):
            listing.files += self._kept(self._walk(self.base, self.parts, set(), listing), listing)
        elif not self.parts:
            listing.files += self._kept([self.base], listing)
            listing.is_stream = stat.S_ISFIFO(mode)
        return listing

    def _kept(self, paths: Iterable[str], listing: PathListing) -> Iterator[str]:
        for path in paths:
            if glob := self.excludes(path):
                listing.passed_over[path] = f"excluded by {glob}"
            else:
                yield path

    def _walk(
        self, folder: str, parts: tuple[str, ...], links: set[str], listing: PathListing
    ) -> Iterator[str]:
        """What matches `parts` in a folder; with no parts left, every likely log below it."""
        prefix, errors = os.path.join(folder, ""), listing.errors
        if self._exclude and folder != self.base and not any(self._kept([folder], listing)):
            return
        takes_all = parts in ((), ("*",), ("**",), ("**", "*"))
        if takes_all and (sources := sources_in(folder)) is not None:
            for path in sources:
                if path.endswith(".wandb"):
                    listing.passed_over[prefix + "files"] = "W&B's copies, and its own logs"
            yield from sources
            return
        if parts and not _WILDCARD.search(parts[0]):
            path = prefix + parts[0]
            try:
                mode = os.stat(path).st_mode
            except (FileNotFoundError, NotADirectoryError):
                return
            except OSError as error:
                errors.append(f"{path}: {error.strerror}")
                return
            if stat.S_ISDIR(mode):
                yield from self._walk(path, parts[1:], links, listing)
            elif len(parts) == 1 and stat.S_ISREG(mode):
                yield path
            return
        deep = not parts or parts[0] == "**"
        if deep and len(parts) > 1:
            yield from self._walk(folder, parts[1:], links, listing)
        for entry, is_folder in _entries(folder, "*" if deep else parts[0], errors):
            path = prefix + entry.name
            if not is_folder:
                by_suffix = not deep and not parts[0].endswith("*")
                likely = might_be_log(entry.name) or entry.name.endswith(mlflow_database.SUFFIXES)
                if len(parts) <= 1 and (by_suffix or likely):
                    yield path
                elif len(parts) <= 1:
                    listing.passed_over[path] = NOT_A_LOG
            elif not deep:
                yield from self._walk(path, parts[1:], links, listing)
            elif entry.name in _NOT_RUNS:
                listing.passed_over[path] = "such a folder holds no runs"
            elif not _loops(entry, links):
                yield from self._walk(path, parts, links, listing)


def _entries(folder: str, glob: str, errors: list[str]) -> Iterator[tuple[os.DirEntry[str], bool]]:
    """The folders and regular files whose names match, each with whether it is a folder."""
    try:
        check(folder or ".")
        with os.scandir(folder or ".") as scan:
            entries = [entry for entry in scan if _name_matches(entry.name, glob)]
    except FileNotFoundError:
        return
    except OSError as error:
        errors.append(f"{folder or '.'}: {error.strerror}")
        return
    for entry in entries:
        try:
            is_folder = entry.is_dir()
            wanted = is_folder or entry.is_file()
        except OSError:  # A link that leads nowhere.
            continue
        if wanted:
            yield entry, is_folder


def _loops(entry: os.DirEntry[str], links: set[str]) -> bool:
    """Whether a folder is a link back up, or to where another link has led already."""
    if not entry.is_symlink():
        return False
    target = os.path.join(os.path.realpath(entry.path), "")
    seen = target in links
    links.add(target)
    return seen or os.path.join(os.path.realpath(os.path.dirname(entry.path)), "").startswith(
        target
    )


def _exclusion(glob: str) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Its components: to match at any depth, and to match an absolute path."""
    absolute = os.path.abspath(os.path.expanduser(glob))
    return ("**", *glob.rstrip("/").split("/")), tuple(absolute.split("/")[1:])


@functools.cache
def _compiled(glob: str) -> re.Pattern[str]:
    return re.compile(("" if glob.startswith(".") else r"(?!\.)") + fnmatch.translate(glob))


def _name_matches(name: str, glob: str) -> bool:
    return _compiled(glob).match(name) is not None


def _matches(globs: tuple[str, ...], names: tuple[str, ...], whole: bool) -> bool:
    """Whether `globs` match all of `names` or, unless `whole`, a folder at their start."""
    if not globs:
        return not (whole and names)
    if globs[0] == "**":
        return any(_matches(globs[1:], names[skip:], whole) for skip in range(len(names) + 1))
    return (
        bool(names) and _name_matches(names[0], globs[0]) and _matches(globs[1:], names[1:], whole)
    )
