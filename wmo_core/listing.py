"""What `wmo --help`, `wmo --plugins` and `wmo --version` print, without importing any component."""

import shutil
import sys
import textwrap
from collections import Counter
from contextlib import suppress

import importlib_metadata

from wmo_core.former_plugins import FORMER_PLUGINS
from wmo_core.hooks import API_VERSION, KINDS
from wmo_core.protocols.commands import Report
from wmo_core.registry import Plugin, Registry
from wmo_core.terminal import table

_HELP = """\
Improve an agent from the traces it has already produced, and prove that it did.

usage: wmo COMMAND [--root DIR] [--json] [--debug]
       wmo --plugins | --version

{commands}

Run wmo COMMAND --help for its options."""

# Commands in the order that a user meets them. One word stands for its whole group, as `runs` does.
_JOBS = {
    "Improve an agent": "demo, build, audit, label, run, optimize agent, optimize harness, compare",
    "Improve a repository": (
        "discover, instrument, validate, check, optimize repo, try, env, skills"
    ),
    "See what a run did, and take its result": (
        "dashboard, runs list, runs show, runs diff, runs export, runs apply, runs, receipts"
    ),
    "Work with traces and worlds": "ingest, list, show, eval, play, optimize world, serve, mcp",
    "Work with tasks, judges and harnesses": "tasks, judge, harness, pi",
    "Set up models and machines": "providers, backend, worker",
    "Write a plugin": "plugin",
}
_OTHER_JOBS = "From other plugins"
_OTHER_COLUMNS = 36  # the width of a plugin's name, version and status


def commands(registry: Registry, group: str) -> Report:
    """Every command under its job's heading, or only those whose first word is `group`."""
    summaries = {
        component.name: component.summary
        for _, component in registry.components("command")
        if not group or component.name.startswith(f"{group} ")
    }
    if not summaries:
        text = "  No commands: each comes from a plugin. Install one."
    elif group:
        text = textwrap.indent(table(summaries.items()), "  ")
    else:
        text = _by_job(summaries)
    return Report(summaries, _HELP.format(commands=text))


def _by_job(summaries: dict[str, str]) -> str:
    """The rows are laid out as one table first, so that every section has the same columns."""
    rows = dict(zip(summaries, table(summaries.items()).splitlines(), strict=True))
    sections: dict[str, list[str]] = {}
    for job, words in _JOBS.items():
        sections[job] = []
        for word in words.split(", "):
            names = [name for name in rows if word in (name, name.split()[0])]
            sections[job] += [rows.pop(name) for name in names]
    sections[_OTHER_JOBS] = list(rows.values())
    return "\n\n".join("\n  ".join([f"{job}:", *lines]) for job, lines in sections.items() if lines)


def version() -> Report:
    number = "unknown"
    for package in ("wmo", "wmo-core"):
        with suppress(importlib_metadata.PackageNotFoundError):
            number = importlib_metadata.version(package)
    return Report(
        {"version": number, "api": API_VERSION}, f"wmo {number}, plugin API {API_VERSION}"
    )


def plugins(registry: Registry) -> Report:
    """One row for each plugin, and then a line for each problem."""
    if not registry.plugins:
        return Report([], "No plugins are installed.")
    shared_names = _shared_names(registry)
    data, notes = [], []
    rows = [("PLUGIN", "VERSION", "STATUS", "PROVIDES")]
    for plugin in registry.plugins:
        problems = _problems(plugin, shared_names)
        data.append(
            {
                "name": plugin.name,
                "version": plugin.version,
                "status": plugin.status,
                "package": plugin.package,
                "provides": _provides(plugin),
                "cause": plugin.cause,
                "problems": problems,
            }
        )
        notes += [f"{plugin.name}: {note}" for note in (*problems, *_parts_switched(plugin))]
        rows.append((plugin.name, plugin.version, plugin.status, _in_a_line(plugin)))
    text = table(rows)
    if notes:
        text += "\n\n" + "\n".join(notes)
    return Report(data, text)


def _shared_names(registry: Registry) -> dict[str, set[str]]:
    """For each kind, the names that more than one component has."""
    shared = {}
    for kind in KINDS:
        counts = Counter(component.name for _, component in registry.components(kind))
        shared[kind] = {name for name, count in counts.items() if count > 1}
    return shared


def _provides(plugin: Plugin) -> dict[str, list[str]]:
    names = {}
    for kind, components in plugin.components.items():
        names[kind] = [component.name for component in components]
    return names


def _in_a_line(plugin: Plugin) -> str:
    """The components by name, or only their counts where a terminal has no room for the names."""
    provides = _provides(plugin)
    events = ["listens to events"] if plugin.events else []
    named = [f"{kind}: {', '.join(names)}" for kind, names in provides.items()]
    line = "; ".join(named + events)
    if not sys.stdout.isatty() or len(line) <= shutil.get_terminal_size().columns - _OTHER_COLUMNS:
        return line
    counted = [f"{kind} ({len(names)})" for kind, names in provides.items()]
    return "; ".join(counted + events)


def _parts_switched(plugin: Plugin) -> list[str]:
    """Say so where only some of a plugin is switched off."""
    if plugin.status == "ok" and plugin.disabled_parts:
        return [f"disabled in part: {', '.join(plugin.disabled_parts)}"]
    if plugin.status == "disabled" and plugin.components:
        parts = [part.name for part in FORMER_PLUGINS if part.home == plugin.name]
        still_on = ", ".join(name for name in parts if name not in plugin.disabled_parts)
        return [f"the parts that were other plugins' stay on, unless you disable them: {still_on}"]
    return []


def _problems(plugin: Plugin, shared_names: dict[str, set[str]]) -> list[str]:
    problems = [plugin.cause] if plugin.cause else []
    for kind, components in plugin.components.items():
        for component in components:
            if command := component.missing_install():
                problems.append(f"the {kind} {component.name} needs: {command}")
            if component.name in shared_names[kind]:
                full = f"{plugin.package}/{component.name}"
                problems.append(f"another {kind} is also called {component.name}; this is {full}")
    return problems
