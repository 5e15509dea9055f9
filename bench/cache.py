"""Results on disk, under keys that change with the code and the data that made them."""

import ast
import json
import os
import re
from collections.abc import Callable
from functools import cache
from hashlib import sha256
from importlib.metadata import version
from pathlib import Path
from typing import Any

import imrc

_SOURCE = {".py", ".pyx", ".pxi", ".pxd", ".h"}
_DOCUMENTED = (ast.Module, ast.ClassDef, ast.FunctionDef)


def path_of(folder: Path, label: str, key: str) -> Path:
    name = re.sub(r"[^\w.]+", "-", label)[:120]
    return folder / f"{name}-{sha256(f'{label} {key}'.encode()).hexdigest()[:16]}.json"


def cached(folder: Path, label: str, key: str, compute: Callable[[], Any]) -> Any:
    """The JSON value stored under `label` and `key`, computed first if there is none."""
    path = path_of(folder, label, key)
    try:
        return json.loads(path.read_text())
    except (FileNotFoundError, ValueError):
        pass
    folder.mkdir(parents=True, exist_ok=True)
    text = json.dumps(compute())
    draft = path.with_suffix(f".{os.getpid()}.tmp")
    draft.write_text(text)
    draft.replace(path)
    return json.loads(text)


@cache
def package_version() -> str:
    """A digest of every source file of the imrc package."""
    files = sorted(p for p in Path(imrc.__file__).parent.rglob("*") if p.suffix in _SOURCE)
    return sha256(b"".join(path.read_bytes() for path in files)).hexdigest()


@cache
def rival_version(modules: tuple[str, ...], library: str) -> str:
    """A digest of a rival's code and its library's version. Rewording a comment keeps it."""
    content = sha256(version(library).encode())
    for module in modules:
        tree = ast.parse((Path(__file__).parent / "rivals" / f"{module}.py").read_bytes())
        for node in ast.walk(tree):
            if isinstance(node, _DOCUMENTED) and ast.get_docstring(node):
                del node.body[0]
        content.update(ast.unparse(tree).encode())
    return content.hexdigest()
