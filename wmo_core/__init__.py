"""The public surface of wmo's core: the names in each module's `__all__`, imported from here.

Each is imported when first used, so that a plugin's entry module loads in no time.
"""

# ruff: noqa: F403
from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from wmo_core.cli import *
    from wmo_core.compat.harness_delta import *
    from wmo_core.compat.harness_doc import *
    from wmo_core.compat.host import *
    from wmo_core.compat.projects import *
    from wmo_core.compat.providers import *
    from wmo_core.compat.search import *
    from wmo_core.compat.sessions import *
    from wmo_core.context import *
    from wmo_core.data.chat import *
    from wmo_core.data.copying import *
    from wmo_core.data.edits import *
    from wmo_core.data.harness import *
    from wmo_core.data.harness_tools import *
    from wmo_core.data.parsing import *
    from wmo_core.data.prompts import *
    from wmo_core.data.runs import *
    from wmo_core.data.search_options import *
    from wmo_core.data.tasks import *
    from wmo_core.data.traces import *
    from wmo_core.data.worlds import *
    from wmo_core.errors import *
    from wmo_core.files import *
    from wmo_core.fleets import *
    from wmo_core.hooks import *
    from wmo_core.pool import *
    from wmo_core.processes import *
    from wmo_core.protocols.backends import *
    from wmo_core.protocols.commands import *
    from wmo_core.protocols.harnesses import *
    from wmo_core.protocols.machines import *
    from wmo_core.protocols.models import *
    from wmo_core.protocols.optimizing import *
    from wmo_core.protocols.reading import *
    from wmo_core.protocols.sandboxes import *
    from wmo_core.protocols.search import *
    from wmo_core.protocols.tasks import *
    from wmo_core.protocols.worlds import *
    from wmo_core.registry import *
    from wmo_core.search_commands import *
    from wmo_core.settings import *
    from wmo_core.targets import *
    from wmo_core.terminal import *
else:
    # Searched in this order, the lightest first.
    _MODULES = (
        "hooks",
        "errors",
        "protocols.commands",
        "context",
        "registry",
        "settings",
        "files",
        "terminal",
        "targets",
        "pool",
        "cli",
        "data.parsing",
        "data.chat",
        "data.traces",
        "protocols.reading",
        "protocols.models",
        "data.tasks",
        "data.prompts",
        "data.worlds",
        "protocols.worlds",
        "data.harness",
        "data.harness_tools",
        "data.runs",
        "protocols.tasks",
        "protocols.harnesses",
        "protocols.search",
        "protocols.backends",
        "protocols.machines",
        "fleets",
        "processes",
        "protocols.sandboxes",
        "data.edits",
        "data.copying",
        "data.search_options",
        "protocols.optimizing",
        "search_commands",
        "compat.search",
        "compat.sessions",
        "compat.host",
        "compat.harness_doc",
        "compat.harness_delta",
        "compat.projects",
        "compat.providers",
    )

    def __getattr__(name: str) -> object:
        modules = (import_module(f"wmo_core.{module}") for module in _MODULES)
        if name == "__all__":
            return sorted(public for module in modules for public in module.__all__)
        if not name.startswith("_") and not _is_submodule(name):
            for module in modules:
                if name in module.__all__:
                    return globals().setdefault(name, getattr(module, name))
        raise AttributeError(f"module 'wmo_core' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __getattr__("__all__")

    def _is_submodule(name: str) -> bool:
        """`from wmo_core import targets` asks here first, and must not import everything."""
        return find_spec(f"wmo_core.{name}") is not None
