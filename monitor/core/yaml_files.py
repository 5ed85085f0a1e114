"""Finding the shipped rules, and reading YAML settings with errors that name file and key."""

from pathlib import Path
from typing import Any, TypeVar

import yaml
from pydantic import BaseModel, ValidationError

from monitor.errors import UserError

Model = TypeVar("Model", bound=BaseModel)

_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


def shipped_rules(name: str) -> Path:
    """The path of a file of `rules/`: inside the package when installed, else in the checkout."""
    package = Path(__file__).parents[1]
    installed = package / "_rules"
    return (installed if installed.is_dir() else package.parent / "rules") / name


def read_yaml(path: Path) -> dict[str, Any]:
    """The mapping in a YAML file. Errors quote none of its text, which may hold secrets."""
    try:
        data = yaml.load(path.read_bytes(), _LOADER)
    except OSError as error:
        raise UserError(f"{path}: {error.strerror}") from None
    except yaml.MarkedYAMLError as error:
        where = f" line {error.problem_mark.line + 1}:" if error.problem_mark else ""
        raise UserError(f"{path}:{where} not valid YAML: {error.problem}") from None
    except (yaml.YAMLError, ValueError, RecursionError):
        raise UserError(f"{path}: not valid YAML text") from None
    if not isinstance(data, dict | None):
        raise UserError(f"{path}: expected keys and values at the top level")
    return data or {}


def validate(model: type[Model], data: Any, origin: object, where: str = "") -> Model:
    """Check `data`, which stands at `where`. Errors name `origin` and the key, never the value."""
    try:
        return model.model_validate(data)
    except ValidationError as error:
        faults = []
        for fault in error.errors(include_input=False):
            path = (f"[{p}]" if isinstance(p, int) else f".{p}" for p in fault["loc"])
            key = where + "".join(path)
            unknown = fault["type"] in ("extra_forbidden", "unexpected_keyword_argument")
            why = "unknown key" if unknown else fault["msg"].removeprefix("Value error, ")
            faults.append(f"{key.lstrip('.')}: {why}" if key else why)
        raise UserError(f"{origin}: {'; '.join(faults)}") from None
