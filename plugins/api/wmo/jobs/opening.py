"""What the shell does for a command, before it runs."""

import os
from importlib.util import find_spec
from pathlib import Path

from wmo_core import Context, UsageError, install_command


def context_for(plugin: str, root: str | Path | None) -> Context:
    """A context in `root`, else in `WMO_ROOT`, else in `.wmo`. The plugin must be installed."""
    if find_spec(f"wmo_{plugin}") is None:
        command = install_command([f"./plugins/{plugin}"])
        raise UsageError(
            f"this needs the plugin {plugin}. Install it from a clone of wmo: {command}"
        )
    context = Context(root or os.environ.get("WMO_ROOT") or ".wmo")
    context.check_settings()
    return context
