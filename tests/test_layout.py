"""Packages keep to each other's public names, and one name means one class.

The direction of imports is checked by `lint-imports`, from the contracts in pyproject.toml.
"""

import ast
from collections import defaultdict
from importlib.util import resolve_name
from pathlib import Path

import echolift

# Modules that every package may import, though users should not.
INTERNAL = {"_config", "_core", "_engine", "_version", "_utils"}
# Public methods of a NamedTuple.
TUPLE_METHODS = {"_asdict", "_fields", "_make", "_replace"}

ROOT = Path(echolift.__file__).parent
TREES = {
    ".".join(path.relative_to(ROOT.parent).with_suffix("").parts): ast.parse(path.read_bytes())
    for path in sorted(ROOT.rglob("*.py"))
}


def package_of(module):
    """Each folder or module at the top is a package, and so is each one in `models`."""
    parts = module.split(".")
    return ".".join(parts[: 3 if parts[1:2] == ["models"] else 2])


def is_private(name):
    return name.startswith("_") and not name.endswith("__") and name not in INTERNAL


def defined_names(tree):
    for node in ast.walk(tree):
        match node:
            case ast.FunctionDef(name=name) | ast.ClassDef(name=name):
                yield name
            case ast.Name(id=name, ctx=ast.Store()):
                yield name
            case ast.Attribute(value=ast.Name(id="self" | "cls"), attr=name, ctx=ast.Store()):
                yield name


def trespasses(trees):
    """Yield the module and the name for each use of another package's private name."""
    owners = defaultdict(set)
    for module, tree in trees.items():
        for name in defined_names(tree):
            owners[name].add(package_of(module))
    for module, tree in trees.items():
        package = package_of(module)
        for node in ast.walk(tree):
            paths, names = [], []
            match node:
                case ast.Import():
                    paths = [alias.name for alias in node.names]
                case ast.ImportFrom():
                    relative = "." * node.level + (node.module or "")
                    source = resolve_name(relative, module.rpartition(".")[0])
                    paths = [f"{source}.{alias.name}" for alias in node.names]
                case ast.Attribute(value=ast.Name(id="self" | "cls") | ast.Call(ast.Name("super"))):
                    pass
                case ast.Attribute(attr=name) if name in owners and package not in owners[name]:
                    names = [name]
            for path in paths:
                if path.startswith("echolift.") and package_of(path) != package:
                    names += path.split(".")
            yield from ((module, n) for n in names if is_private(n) and n not in TUPLE_METHODS)


def test_no_package_uses_the_private_names_of_another():
    assert set(trespasses(TREES)) == set()


def test_the_check_finds_private_names():
    sources = {
        "echolift.models.a.one": "class A:\n def _fit(self): self._size = 1",
        "echolift.models.a.two": "from .one import _helper\nmodel._fit()",
        "echolift.models.b.one": "from ..a.one import A, _helper\nmodel._size, self._fit()",
        "echolift.plot.one": "from .._utils import x\nsuper()._fit(), row._replace()",
    }
    found = trespasses({module: ast.parse(source) for module, source in sources.items()})
    assert list(found) == [("echolift.models.b.one", "_helper"), ("echolift.models.b.one", "_size")]


def test_no_two_classes_share_a_name():
    """A saved file names a class without its module."""
    modules = defaultdict(list)
    for module, tree in TREES.items():
        for node in ast.walk(tree):
            if isinstance(node, ast.ClassDef):
                modules[node.name].append(module)
    assert {name: where for name, where in modules.items() if len(where) > 1} == {}
