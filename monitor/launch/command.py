"""What a command line says about its job."""

import os
import re
from collections.abc import Sequence
from itertools import pairwise

_SCRIPT = re.compile(r"[^\s=]+\.(?:py|sh)")
_INPUT_FLAG = re.compile(
    r"-.*(?:data|input|resume|load|init|pretrain|cache|name_or_path|tokenizer|teacher|ref)",
    re.IGNORECASE,
)
_LONGEST_PATH = 1024


def job_name(command: Sequence[str]) -> str:
    """That of its script, or else of its module, or else of its program."""
    scripts = [os.path.basename(word)[:-3] for word in command if _SCRIPT.fullmatch(word)]
    modules = [word for flag, word in pairwise(command) if flag == "-m"]
    return next(filter(None, [*scripts, *modules, os.path.basename(command[0])]), "job")


def output_paths(command: Sequence[str], folder: str) -> set[str]:
    """The job's working `folder`, and each argument that may be a path that it writes to."""
    paths = {folder}
    for before, word in pairwise(command):
        flag, equals, value = word.partition("=")
        if not equals:
            flag, value = "" if "=" in before else before, word
        elif not flag.startswith("-"):
            flag = "-" + flag
        is_path = value and not value.startswith("-") and len(value) < _LONGEST_PATH
        if is_path and not _INPUT_FLAG.match(flag):
            paths.add(os.path.realpath(os.path.join(folder, os.path.expanduser(value))))
    return paths - {"/"}
