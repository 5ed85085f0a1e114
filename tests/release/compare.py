"""What a release gives that today's code does not. Additions are never a difference."""


def shape(data, path="$"):
    """Every place in JSON data, with its type. Items of a list are told apart by their `type`."""
    found = {path}
    if data is not None:  # What was not known may become known.
        found.add(f"{path}: {type(data).__name__}")
    if isinstance(data, dict):
        for key, value in data.items():
            found |= shape(value, f"{path}.{key}")
    elif isinstance(data, list):
        for item in data:
            kind = item.get("type", "") if isinstance(item, dict) else ""
            found |= shape(item, f"{path}[{kind}]")
    return found


def lost(released, today):
    """The fields that are gone, or have another type."""
    return sorted(shape(released) - shape(today))


def changed(released, today, only=None, path="$"):
    """The values that differ: all of them, or `only` those at or below keys of these names."""
    if isinstance(released, dict) and isinstance(today, dict):
        return [
            difference
            for key, value in released.items()
            for difference in changed(
                value, today.get(key), None if key in (only or ()) else only, f"{path}.{key}"
            )
        ]
    if isinstance(released, list) and isinstance(today, list) and only:
        pairs = enumerate(zip(released, today, strict=False))
        return [each for at, pair in pairs for each in changed(*pair, only, f"{path}[{at}]")]
    if only or released is None or released == today:
        return []
    return [f"{path}: {released!r} became {today!r}"]
