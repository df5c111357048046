"""The scripts reach into internal modules, and are run seldom."""

import ast
import importlib
from pathlib import Path

import pytest


@pytest.mark.parametrize("script", sorted(Path(__file__).parents[1].glob("scripts/*.py")), ids=lambda path: path.stem)
def test_what_a_script_imports_from_the_package_exists(script):
    for node in ast.walk(ast.parse(script.read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom) and node.module.startswith("secondguess"):
            module = importlib.import_module(node.module)
            for name in node.names:
                assert hasattr(module, name.name) or importlib.util.find_spec(f"{node.module}.{name.name}")
