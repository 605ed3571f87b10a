"""What `wmo --help`, `wmo --plugins` and `wmo --version` print, without importing any component."""

import shutil
import textwrap
from collections import Counter
from contextlib import suppress
from itertools import chain

import importlib_metadata

from wmo_core.hooks import API_VERSION
from wmo_core.protocols.commands import Report
from wmo_core.registry import Plugin, Registry
from wmo_core.terminal import table

_HELP = """\
Improve an agent from the traces it has already produced, and prove that it did.

usage: wmo COMMAND [--root DIR] [--json] [--debug]
       wmo --plugins | --version

{commands}

Run wmo COMMAND --help for its options."""


def commands(registry: Registry, group: str) -> Report:
    found = {
        component.name: component.summary
        for _, component in registry.components("command")
        if component.name.startswith(f"{group} " if group else "")
    }
    rows = table(sorted(found.items())) or "No commands: each comes from a plugin. Install one."
    return Report(found, _HELP.format(commands=textwrap.indent(rows, "  ")))


def version() -> Report:
    number = "unknown"
    for package in ("wmo", "wmo-core"):
        with suppress(importlib_metadata.PackageNotFoundError):
            number = importlib_metadata.version(package)
    return Report(
        {"version": number, "api": API_VERSION}, f"wmo {number}, plugin API {API_VERSION}"
    )


def plugins(registry: Registry) -> Report:
    names = Counter(
        (kind, c.name) for p in registry.plugins for kind, cs in p.components.items() for c in cs
    )
    data, notes = [], []
    rows = [("PLUGIN", "VERSION", "STATUS", "PROVIDES")]
    room = shutil.get_terminal_size((120, 24)).columns - 36
    for plugin in registry.plugins:
        provides = {kind: [c.name for c in found] for kind, found in plugin.components.items()}
        problems = _problems(plugin, names)
        facts = {key: getattr(plugin, key) for key in ("name", "version", "status", "package")}
        data.append({**facts, "provides": provides, "cause": plugin.cause, "problems": problems})
        notes += [f"{plugin.name}: {problem}" for problem in problems]
        parts = [f"{kind}: {', '.join(found)}" for kind, found in provides.items()]
        parts += ["listens to events"] if plugin.events else []
        wrapped = (textwrap.wrap(part, max(room, 40), break_on_hyphens=False) for part in parts)
        first, *more = list(chain.from_iterable(wrapped)) or [""]
        rows.append((plugin.name, plugin.version, plugin.status, first))
        rows += [("", "", "", line) for line in more]
    text = "\n\n".join(filter(None, [table(rows), "\n".join(notes)]))
    return Report(data, text if data else "No plugins are installed.")


def _problems(plugin: Plugin, names: Counter[tuple[str, str]]) -> list[str]:
    problems = [plugin.cause] if plugin.cause else []
    for kind, components in plugin.components.items():
        for component in components:
            if command := component.missing_install():
                problems.append(f"the {kind} {component.name} needs: {command}")
            if names[kind, component.name] > 1:
                full = f"{plugin.package}/{component.name}"
                problems.append(f"another {kind} is also called {component.name}; this is {full}")
    return problems
