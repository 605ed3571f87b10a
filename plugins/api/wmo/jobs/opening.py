"""What the shell does for a command, before it runs."""

from importlib.util import find_spec
from pathlib import Path

from wmo_core import Context, UsageError, install_command
from wmo_core.compat.root import default_root
from wmo_core.user_files import forget_files


def context_for(plugin: str, root: str | Path | None) -> Context:
    """A context in `root`, else in `WMO_ROOT`, else in `.wmo`. The plugin must be installed."""
    if find_spec(f"wmo_{plugin}") is None:
        command = install_command([f"./plugins/{plugin}"])
        raise UsageError(
            f"this needs the plugin {plugin}. Install it from a clone of wmo: {command}"
        )
    forget_files()  # a judge may have been edited since the last call
    context = Context(root or default_root())
    context.check_settings()
    return context
