"""The default backend: ask those who choose a backend which it is, and save a new one."""

from pathlib import Path
from typing import Any, Protocol, runtime_checkable

import tomlkit
from pydantic import BaseModel

from wmo_core import Context, Json, fits, read_text, write_whole

SETTINGS_FILE = Path("wmo.toml")


class Configurable(Protocol):
    """A component that has options, or its class."""

    Options: type[BaseModel]


@runtime_checkable
class _BackendOption(Protocol):
    """The options of a component that can be told where to run."""

    backend: str | None


def default_backend(context: Context) -> str:
    """The spec that a run uses with no --backend. The search's option beats the benchmark's."""
    # Where repositories cannot be measured, only episodes are left to run on a backend.
    benchmark = "command" if context.registry.has("benchmark", "command") else "world"
    return (
        _backend_option(context, "service", "search")
        or _backend_option(context, "benchmark", benchmark)
        or "worktree"
    )


def _backend_option(context: Context, kind: str, name: str) -> str | None:
    """The `backend` among a component's options, or None if it is unset or not installed."""
    for _, component in context.registry.components(kind):
        if component.name != name or component.missing_install():
            continue
        target = component.load()
        if fits(target, Configurable):
            options = context.settings.options(kind, name, target.Options, {})
            if isinstance(options, _BackendOption):
                return options.backend
    return None


def save_default(spec: str, options_table: str, options: Json, *, plays_episodes: bool) -> None:
    """Make a backend the default in `wmo.toml`, keeping the rest of the file and its comments."""
    document = tomlkit.parse(read_text(SETTINGS_FILE) if SETTINGS_FILE.exists() else "")
    for kind, name in (("service", "search"), ("benchmark", "command"), ("benchmark", "world")):
        document.get(kind, {}).get(name, {}).pop("backend", None)
    _update_table(document, "benchmark", "command", {"backend": spec})
    if plays_episodes:
        _update_table(document, "benchmark", "world", {"backend": spec})
    if options:
        _update_table(document, "backend", options_table, options)
    with write_whole(SETTINGS_FILE) as file:
        file.write(tomlkit.dumps(document))


def _update_table(document: Any, kind: str, name: str, values: Json) -> None:
    tables = document.setdefault(kind, tomlkit.table(is_super_table=True))
    if name in tables:
        tables[name].update(values)
    else:
        tables[name] = values
