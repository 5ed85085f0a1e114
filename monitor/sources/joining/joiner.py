"""From files, each placed by its name, to the runs that they make together."""

from collections.abc import Collection, Mapping
from dataclasses import replace

from monitor.core.grouping import grouped
from monitor.core.model import RunIdentity
from monitor.core.naming import reading_order
from monitor.sources.found_run import FoundRun
from monitor.sources.joining.heads import Heads
from monitor.sources.joining.rule import JoinRule, Launch

#: What is read may raise new questions, but not for ever.
MOST_READINGS = 4


def joined(
    placed: Mapping[str, FoundRun],
    heads: Heads,
    writers: Mapping[str, Launch] | None = None,
    consoles: Collection[str] = (),
) -> list[FoundRun]:
    """The runs, with their files. The arguments are by file, as in `placed`."""
    names = {file: found.identity.name for file, found in placed.items()}
    files = grouped(placed, names.__getitem__)
    alone = {name: min((placed[f] for f in own), key=_precedence) for name, own in files.items()}
    heads.keep(alone)
    rule = JoinRule(
        lambda part: heads.curve(part, files[part.name]),
        {names[file]: writer for file, writer in (writers or {}).items() if file in names},
        {names[file] for file in consoles if file in names},
    )
    jobs = [[found] for found in alone.values() if not found.part]
    for parts in rule.join(found.part for found in alone.values() if found.part):
        jobs += _by_settings([alone[part.name] for part in parts])
    order = {name: at for at, name in enumerate(alone)}
    jobs.sort(key=lambda job: order[job[0].identity.name])
    return [
        _run(job, {file: placed[file] for each in job for file in files[each.identity.name]})
        for job in jobs
    ]


def as_one(placed: Mapping[str, FoundRun], name: str) -> FoundRun | None:
    """These files as the run `name`, if one of them goes by that name."""
    job = sorted(placed.values(), key=lambda f: (name not in f.identity.names, _precedence(f)))
    if not job or name not in job[0].identity.names:
        return None
    return _run([replace(job[0], identity=replace(job[0].identity, name=name)), *job[1:]], placed)


def _precedence(found: FoundRun) -> tuple[object, ...]:
    return found.part.precedence if found.part else ()


def _by_settings(job: list[FoundRun]) -> list[list[FoundRun]]:
    """Files that two entries of `runs` speak of are two runs."""
    first = next((found.settings for found in job if found.settings), None)
    return list(grouped(job, lambda found: id(found.settings or first)).values())


def _run(job: list[FoundRun], placed: Mapping[str, FoundRun]) -> FoundRun:
    main = job[0]
    configured = next((found for found in job if found.settings), main)
    by_weight = (*reversed(job), configured)
    labels = {key: value for found in by_weight for key, value in found.identity.labels.items()}
    names = {name for found in placed.values() for name in found.identity.names}
    aliases = tuple(sorted(names - {main.identity.name}))
    return replace(
        main,
        identity=RunIdentity(main.identity.name, labels, aliases),
        settings=configured.settings,
        files=sorted(placed, key=reading_order),
    )
