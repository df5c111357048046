"""The package's imports run one way, those within functions too."""

import ast
from graphlib import TopologicalSorter
from pathlib import Path

import secondguess

PACKAGE = Path(secondguess.__file__).parent
MODULES = {
    ".".join(path.relative_to(PACKAGE).with_suffix("").parts).removesuffix(".__init__"): path
    for path in PACKAGE.rglob("*.py")
}
LAYERS = [  # The longest name that a module starts with decides.
    "messages",
    "console",
    "errors seeds threads pages",
    "store",
    "files",
    "data",
    "classifiers",
    "training confidence",
    "guarantee evaluation explain",
    "store.guarantees store.migrate.guarantees rewriting",
    "report",
    "serving",
    "experiment labelling api",
    "papers",
    "cli",
    "__main__",
]


def imports(module):
    """The modules of ours that it imports. The package's own `__init__` loads its names on demand, and is left out."""
    found = set()
    for node in ast.walk(ast.parse(MODULES[module].read_text())):
        if isinstance(node, ast.Import):
            found |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{module} has a relative import"
            names = (f"{node.module}.{alias.name}" for alias in node.names)
            found |= {name if name.removeprefix("secondguess.") in MODULES else node.module for name in names}
    return {name.removeprefix("secondguess.") for name in found if name.startswith("secondguess.")}


GRAPH = {module: imports(module) for module in MODULES if module != "__init__"}


def test_there_is_no_import_cycle():
    assert len(list(TopologicalSorter(GRAPH).static_order())) == len(GRAPH)


def test_no_layer_imports_a_higher_one():
    places = {name: place for place, names in enumerate(LAYERS) for name in names.split()}

    def depth(module):
        return places[max((name for name in places if f"{module}.".startswith(f"{name}.")), key=len)]

    assert not [(module, other) for module, others in GRAPH.items() for other in others if depth(module) < depth(other)]


def test_few_files_lie_at_the_top():
    assert len(list(PACKAGE.glob("*.py"))) <= 8
