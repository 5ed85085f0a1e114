"""Rules for the source as a whole. The layers are import-linter's, in pyproject.toml."""

import ast
from collections import defaultdict
from graphlib import TopologicalSorter
from pathlib import Path

import grimp

import monitor


def test_no_two_public_classes_share_a_name():
    files = defaultdict(list)
    for path in Path(monitor.__file__).parent.rglob("*.py"):
        for node in ast.parse(path.read_text()).body:
            if isinstance(node, ast.ClassDef) and not node.name.startswith("_"):
                files[node.name].append(path.name)
    assert len(files) > 100
    assert {name: found for name, found in files.items() if len(found) > 1} == {}


def test_no_import_cycle_between_modules():
    """Imports inside functions and those for type checking count too."""
    graph = grimp.build_graph("monitor", cache_dir=None)
    imports = {name: graph.find_modules_directly_imported_by(name) for name in graph.modules}
    assert len(list(TopologicalSorter(imports).static_order())) > 100
