"""Find the public names of a package in its modules, on first use."""

import importlib
import pkgutil
from collections.abc import Callable
from pathlib import Path
from typing import Any


def finder(package: str, file: str) -> Callable[[str], Any]:
    def find(name: str) -> Any:
        folder = Path(file).parent
        for module in pkgutil.iter_modules([str(folder)]):
            path = folder / module.name
            files = path.rglob("*.py") if module.ispkg else [path.with_suffix(".py")]
            if name.startswith("_") or not any(
                f" {name}(" in f.read_text() or f"class {name}:" in f.read_text()
                for f in files
            ):
                continue
            loaded = importlib.import_module(f"{package}.{module.name}")
            if hasattr(loaded, name):
                return getattr(loaded, name)
        raise AttributeError(f"module {package!r} has no attribute {name!r}")

    return find
