"""Load the installed plugins, each on its own, and find their components by name."""

from __future__ import annotations

import sys
import threading
from collections.abc import Callable, Collection, Iterator
from contextlib import redirect_stdout
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

import importlib_metadata
import pluggy

from wmo_core import hook_checks
from wmo_core.errors import UsageError, describe, suggest
from wmo_core.former_plugins import FORMER_PLUGINS, RELEASED_BEFORE_THEIR_PARTS, FormerPlugin
from wmo_core.hooks import KINDS, Component, Hooks

BUNDLE = "wmo"  # the package that holds every first-party plugin
_redirecting = threading.RLock()  # two threads that overlap would restore each other's stdout


@dataclass
class Plugin:
    """An installed plugin, and what became of loading it. `events` are the hooks it listens to.

    `disabled_parts` are former plugins, now in this one, that the user has switched off by name.
    """

    name: str
    package: str = ""
    version: str = ""
    module: str = ""
    status: Literal["ok", "disabled", "broken"] = "ok"
    cause: str = ""
    components: dict[str, list[Component]] = field(default_factory=dict)
    events: list[str] = field(default_factory=list)
    disabled_parts: list[str] = field(default_factory=list)


class Registry:
    """The plugins of one process. There is no global one."""

    def __init__(self) -> None:
        self.plugins: list[Plugin] = []
        self._manager = pluggy.PluginManager("wmo")
        self._manager.add_hookspecs(Hooks)

    @classmethod
    def installed(cls, disabled: Collection[str] = ()) -> Registry:
        """Every plugin in the entry-point group `wmo`.

        A disabled one is not imported, unless it holds a former plugin that is still on.
        """
        registry = cls()
        found = _entry_points()
        for plugin, point in found:
            if not _is_former(plugin):
                registry._load(plugin, point, set(disabled))
        # An upgrade may leave a former plugin behind. It loads only if none has taken it in.
        for plugin, point in found:
            if _is_former(plugin) and not registry.former(plugin.name):
                registry._load(plugin, point, set(disabled))
        registry.plugins.sort(key=lambda plugin: (plugin.name, plugin.module))
        return registry

    def add(self, name: str, hooks: object) -> None:
        """Register a module or object that is not installed, as a test or a host program would."""
        plugin = Plugin(name, package=name)
        self._register(plugin, hooks)
        self.plugins.append(plugin)

    def components(self, kind: str) -> Iterator[tuple[Plugin, Component]]:
        for plugin in self.plugins:
            for component in plugin.components.get(kind, []):
                yield plugin, component

    def has(self, kind: str, name: str) -> bool:
        return any(component.name == name for _, component in self.components(kind))

    def find(self, kind: str, name: str) -> Component:
        """The component called `NAME`, or `OWNER/NAME` with a plugin or package as the owner."""
        owner, _, bare = name.rpartition("/")
        found = [
            (plugin, component)
            for plugin, component in self.components(kind)
            if component.name == bare and (not owner or owner in _owners(plugin, kind, bare))
        ]
        if not found:
            known = [component.name for _, component in self.components(kind)]
            raise UsageError(f'unknown {kind} "{name}". {suggest(bare, known)}{self.unloaded()}')
        if len(found) > 1:
            raise UsageError(_clash(kind, bare, [plugin for plugin, _ in found]))
        return found[0][1]

    def former(self, name: str) -> Plugin | None:
        """The plugin that has taken in the former plugin `name`, with only those components."""
        for plugin in self.plugins:
            for part in _parts_of(plugin):
                if name not in part.names or part.name in RELEASED_BEFORE_THEIR_PARTS:
                    continue
                if part.name in plugin.disabled_parts:
                    return replace(plugin, status="disabled", components={})
                components = _only(plugin, part.had)
                if components or plugin.status == "disabled":
                    return replace(plugin, components=components)
        return None

    def unloaded(self) -> str:
        """A second line for "not found", when a plugin that did not load may be the reason."""
        states = [f"{p.name} is {p.status}" for p in self.plugins if p.status != "ok"]
        states += [f"{part} is disabled" for p in self.plugins for part in p.disabled_parts]
        names = ", ".join(dict.fromkeys(states))
        return f"\nThe plugin {names}: see wmo --plugins." if states else ""

    def listeners(self, event: str) -> list[pluggy.HookImpl]:
        """In the order of calling, with `tryfirst` first. pluggy keeps them the other way round."""
        return list(reversed(getattr(self._manager.hook, event).get_hookimpls()))

    def _load(self, plugin: Plugin, point: importlib_metadata.EntryPoint, off: set[str]) -> None:
        self.plugins.append(plugin)
        switches = _switches(plugin, off)
        plugin.disabled_parts = [part.name for part in switches.parts_off]
        if not switches.is_on:
            plugin.status = "disabled"
            if not switches.parts_on:
                return
        try:
            with _redirecting, redirect_stdout(sys.stderr):
                self._register(plugin, point.load())
        except (Exception, SystemExit) as error:
            plugin.status, plugin.cause = "broken", describe(error)
        if switches.parts_off or not switches.is_on:
            plugin.components = _only(plugin, switches.leave_on)

    def _register(self, plugin: Plugin, hooks: object) -> None:
        hook_checks.check_version(hooks)
        functions = hook_checks.hooks_of(hooks, self._manager)
        components = {
            kind: hook_checks.announced(hook, functions.pop(hook)())
            for kind, hook in KINDS.items()
            if hook in functions
        }
        try:
            self._manager.register(hooks, name=f"{plugin.package}/{plugin.name}")
        except pluggy.PluginValidationError:
            self._manager.unregister(hooks)
            raise
        plugin.components, plugin.events = components, list(functions)


@dataclass(frozen=True)
class _Switches:
    """What the user's `disabled` list means for one plugin, and for the former plugins in it."""

    is_on: bool
    parts_on: list[FormerPlugin]
    parts_off: list[FormerPlugin]

    def leave_on(self, kind: str, component: str) -> bool:
        """A component that was a former plugin's follows that one's switch."""
        if any(part.had(kind, component) for part in self.parts_off):
            return False
        return self.is_on or any(part.had(kind, component) for part in self.parts_on)


def _switches(plugin: Plugin, off: set[str]) -> _Switches:
    """`store` is a new name, and switches off its part `ledger` too. `serve` was released without
    its part `mcp`, and so leaves that on. The name of the whole bundle leaves nothing on."""
    is_on = plugin.name not in off and plugin.package not in off
    spares_its_parts = plugin.name in RELEASED_BEFORE_THEIR_PARTS and BUNDLE not in off
    switches = _Switches(is_on, parts_on=[], parts_off=[])
    for part in _parts_of(plugin):
        if not off.isdisjoint(part.names):
            switches.parts_off.append(part)
        elif is_on or spares_its_parts:
            switches.parts_on.append(part)
    return switches


def _is_ours(plugin: Plugin) -> bool:
    return plugin.package in (BUNDLE, f"wmo-{plugin.name}")


def _is_former(plugin: Plugin) -> bool:
    is_named_so = any(former.name == plugin.name for former in FORMER_PLUGINS)
    return is_named_so and _is_ours(plugin) and plugin.name not in RELEASED_BEFORE_THEIR_PARTS


def _parts_of(plugin: Plugin) -> list[FormerPlugin]:
    return [part for part in FORMER_PLUGINS if part.home == plugin.name and _is_ours(plugin)]


def _owners(plugin: Plugin, kind: str, component: str) -> list[str]:
    """The names that may stand before the slash in `OWNER/NAME`."""
    owners = [plugin.name, plugin.package]
    for part in _parts_of(plugin):
        if part.had(kind, component):
            owners += part.names
    return owners


def _only(plugin: Plugin, wanted: Callable[[str, str], bool]) -> dict[str, list[Component]]:
    """The plugin's components whose kind and name are `wanted`."""
    kept = {}
    for kind, components in plugin.components.items():
        if some := [component for component in components if wanted(kind, component.name)]:
            kept[kind] = some
    return kept


class _Package(NamedTuple):
    name: str
    version: str


def _package_of(point: importlib_metadata.EntryPoint) -> _Package:
    metadata = point.dist.metadata if point.dist else None
    if not metadata:
        return _Package("", "")
    return _Package(metadata["Name"], metadata["Version"])


def _entry_points() -> list[tuple[Plugin, importlib_metadata.EntryPoint]]:
    found: dict[tuple[str, str], tuple[Plugin, importlib_metadata.EntryPoint]] = {}
    packages: dict[int, _Package] = {}
    for point in importlib_metadata.entry_points(group="wmo"):
        if id(point.dist) not in packages:  # metadata is slow to parse, and many plugins share one
            packages[id(point.dist)] = _package_of(point)
        package = packages[id(point.dist)]
        plugin = Plugin(point.name, package.name, package.version, point.value)
        # A plugin installed both alone and with the rest is one plugin, and the lone copy is the
        # one that Python imports.
        key = plugin.name, plugin.module
        if key not in found or plugin.package != BUNDLE:
            found[key] = plugin, point
    return [found[key] for key in sorted(found)]


def _clash(kind: str, name: str, plugins: list[Plugin]) -> str:
    owners = " and ".join(f"{p.package} (plugin {p.name})" for p in plugins)
    same_package = len({p.package for p in plugins}) < len(plugins)
    prefixes = [plugin.name if same_package else plugin.package for plugin in plugins]
    choices = " or ".join(f"{prefix}/{name}" for prefix in prefixes)
    # No user names a service or a receipts component, so there is nowhere to write the owner.
    fix = "List" if kind in ("service", "receipts") else f"Write {choices}, or list"
    return (
        f'the {kind} "{name}" comes from both {owners}.\n'
        f"{fix} one under [plugins] disabled in wmo.toml."
    )
