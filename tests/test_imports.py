"""Imports go one way, and heavy libraries load only at their doors."""

import ast
import subprocess
import sys
from graphlib import TopologicalSorter
from importlib.util import resolve_name
from pathlib import Path

import pytest

import imrc

ROOT = Path(imrc.__file__).parent
# A part imports only itself and the rows above it. docs/development.md says what each does.
LAYERS = [
    "_errors _arrays",
    "_arguments",
    "_system",
    "_core",
    "_builds _reference",
    "_data",
    "_model",
    "_answers _storage",
    "_scorer",
    "_estimator",
    "_minimax _auto",
    "_load _files theory datasets plot",
    "evaluation vision",
    "sklearn river dask _cli",
    "__main__",
]
LAYER_OF = {part: row for row, parts in enumerate(LAYERS) for part in parts.split()}
# The only modules that import inside a function, and what they load there.
DOORS = {
    "_answers.bounds": {"pandas"},
    "_cli": {"imrc._cli.commands"},
    "_data.frames": {"pyarrow"},
    "_data.time": {"pandas"},
    "_estimator": {"sklearn"},
    "_files": {"imrc._files.file", "imrc._files.rows"},
    "_files.formats": {"fastexcel", "pyarrow"},
    "_minimax.programs": {"scipy"},
    "_storage.schema": {"scipy"},
    "_system": {"resource"},
    "datasets": {"scipy", "sklearn"},
    "evaluation": {"imrc.evaluation._report"},
    "plot": {"matplotlib"},
    "vision": {"imrc._files.formats", "timm", "torch"},
}
COMPILED = {"imrc._core", "imrc._auto._kernel", "imrc._auto._trees"}
FILES = {
    ".".join(("imrc", *path.relative_to(ROOT).with_suffix("").parts)).removesuffix(
        ".__init__"
    ): path
    for path in ROOT.rglob("*.py")
}


def imported(module, lazily):
    """Our modules in full and other libraries by name: those inside functions, or the others."""
    path = FILES[module]
    package = module if path.name == "__init__.py" else module.rpartition(".")[0]
    tree, found = ast.parse(path.read_text(encoding="utf-8")), set()
    functions = [node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef)]
    within = {node for function in functions for node in ast.walk(function)}
    for node in ast.walk(tree):
        if isinstance(node, ast.Import) and (node in within) == lazily:
            found |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom) and (node in within) == lazily:
            base = resolve_name("." * node.level + (node.module or ""), package)
            names = (f"{base}.{alias.name}" for alias in node.names)
            found |= {name if name in FILES or name in COMPILED else base for name in names}
    return {name if name.startswith("imrc") else name.partition(".")[0] for name in found}


def part_of(module):
    return module.split(".")[1]


OURS = {
    module: {m for m in imported(module, False) | imported(module, True) if m.startswith("imrc.")}
    for module in FILES
    if module != "imrc"
}


def test_a_part_imports_only_the_layers_before_it():
    pairs = {(part_of(module), part_of(other)) for module in OURS for other in OURS[module]}
    assert [(a, b) for a, b in pairs if a != b and LAYER_OF[a] <= LAYER_OF[b]] == []


def test_no_modules_import_each_other():
    eager = {module: imported(module, False) & OURS[module] for module in OURS}
    assert set(TopologicalSorter(eager).static_order()) >= OURS.keys()  # a cycle raises


def test_imports_inside_functions_are_the_named_doors():
    lazy = {module.removeprefix("imrc."): imported(module, True) for module in FILES}
    assert {module: names for module, names in lazy.items() if names} == DOORS


@pytest.mark.parametrize("adapter", ["sklearn", "river", "dask"])
def test_adapters_use_the_public_api(adapter):
    # These know nothing of models.
    tools = {"imrc._arguments", "imrc._arrays", "imrc._data.values", "imrc._errors"}
    assert OURS[f"imrc.{adapter}"] <= tools | {"imrc.evaluation"}
    tree = ast.parse(FILES[f"imrc.{adapter}"].read_text(encoding="utf-8"))
    used = {node.attr for node in ast.walk(tree) if isinstance(node, ast.Attribute)}
    assert not used & {"_state", "_fitted", "_method", "_policy"}


def loaded_by(script):
    script = f"import sys, imrc\n{script}\nprint(*sys.modules)"
    return set(subprocess.check_output([sys.executable, "-c", script], text=True).split())


def test_importing_the_package_loads_only_its_errors():
    assert {m for m in loaded_by("") if m.startswith(("imrc", "numpy"))} == {"imrc", "imrc._errors"}


def test_fitting_loads_nothing_heavy():
    fit = "().fit([[0], [1], [0], [1]], list('abab'), task=[1, 1, 2, 2]).error_bound()"
    loaded = loaded_by(f"imrc.IMRC{fit}; imrc.AutoIMRC{fit}")
    assert "numpy" in loaded
    assert not {"scipy", "sklearn", "pandas", "polars", "matplotlib"} & loaded
