"""The public surface of wmo's core: the names that `__init__.pyi` lists.

Each is imported when first used, so that a plugin's entry module loads in no time.
"""

import ast
from importlib import import_module
from pathlib import Path


def _read_stub() -> dict[str, str]:
    """The module of each public name."""
    modules = {}
    for line in ast.parse(Path(__file__).with_suffix(".pyi").read_bytes()).body:
        for imported in line.names:
            modules[imported.name] = line.module
    return modules


_MODULE_OF = _read_stub()
__all__ = sorted(_MODULE_OF)


def __getattr__(name: str) -> object:
    if name not in _MODULE_OF:
        raise AttributeError(f"module 'wmo_core' has no attribute {name!r}")
    value = getattr(import_module(_MODULE_OF[name]), name)
    globals()[name] = value  # so that the next use does not come here
    return value


def __dir__() -> list[str]:
    return __all__
