"""What a component is built with: its own options, and the way to everything else."""

from __future__ import annotations

import copy
import threading
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar, cast

from wmo_core import targets, terminal
from wmo_core.building import build
from wmo_core.errors import UsageError, describe, suggest
from wmo_core.former_plugins import FORMER_PLUGINS
from wmo_core.hooks import KINDS, Component
from wmo_core.protocols import PROVIDERS
from wmo_core.registry import Registry
from wmo_core.settings import Settings

if TYPE_CHECKING:
    from wmo_core.protocols.models import Model

__all__ = ["Context"]

T = TypeVar("T")


class Context:
    """`root` is where wmo keeps its data; `arg` is what followed the colon in `NAME:ARG`."""

    kind = ""
    name = ""
    arg = ""
    options: Any = None

    def __init__(
        self,
        root: Path | str = ".wmo",
        *,
        settings: Settings | None = None,
        registry: Registry | None = None,
        debug: bool = False,
    ) -> None:
        self.root = Path(root)
        self.settings = settings or Settings.load()
        self.registry = registry or Registry.installed(self.settings.disabled)
        self.debug = debug
        self._services: dict[type, Any] = {}
        self._lock = threading.RLock()

    def create(self, protocol: type[T], spec: str, /, **flags: Any) -> T:
        """Build the component `NAME[:ARG]`, `module:attr` or `file.py:attr` of a protocol's kind.

        `module.attr` works too. `flags` beat the component's options from the environment and
        from `wmo.toml`.
        """
        kind = protocol.__name__.lower()
        name, _, arg = spec.partition(":")
        registered = self.registry.has(kind, name.rpartition("/")[2])
        in_file = name.endswith(".py") or (len(name) == 1 and ".py:" in arg)  # or after a drive
        if not registered and (in_file or (arg.isidentifier() and _is_module(name))):
            return self._build(protocol, kind, Component(spec.rpartition(":")[2], spec), "", flags)
        module, _, attribute = spec.rpartition(".")
        if not registered and attribute.isidentifier() and targets.importable(module or "?"):
            return self.create(protocol, f"{module}:{attribute}", **flags)
        return self._build(protocol, kind, self.registry.find(kind, name), arg, flags)

    def every(self, protocol: type[T]) -> dict[str, T]:
        """All installed components of a kind, by name. One that cannot be built is logged."""
        kind, built = protocol.__name__.lower(), {}
        found = list(self.registry.components(kind))
        for plugin, component in found:
            if component.missing_install():
                continue
            self.registry.find(kind, component.name)  # two of one name are an error here too
            try:
                component.load()
            except UsageError as error:
                self.log.warning(
                    f"left out the {kind} {component.name}: {error}", plugin=plugin.name
                )
                continue
            built[component.name] = self._build(protocol, kind, component, "", {})
        return built

    def service(self, protocol: type[T]) -> T:
        """The one instance of a service, such as `Ledger`.

        A missing one is an error that names its plugin: the one of the same name, or `provided_by`.
        """
        name = protocol.__name__.lower()
        with self._lock:
            if protocol not in self._services:
                if not self.registry.has("service", name):
                    plugin = PROVIDERS.get(protocol, name)
                    raise UsageError(
                        f"no plugin provides the {name} service. Install it from a clone of wmo: "
                        + targets.install_command([f"./plugins/{plugin}"])
                        + self.registry.unloaded()
                    )
                component = self.registry.find("service", name)
                self._services[protocol] = self._build(protocol, "service", component, "", {})
            return cast(T, self._services[protocol])

    def model(self, spec: str | None = None, *, role: str | None = None) -> Model:
        """A metered model: `PROVIDER:MODEL`, or else the one that the command was given."""
        from wmo_core.protocols.models import Meter

        return self.service(Meter).model(spec, role or self.kind or "other")

    def folder(self, *parts: str) -> Path:
        """A folder under the root, made if need be. The root hides itself from git."""
        path = self.root.joinpath(*parts)
        try:
            # A root that holds the working directory holds the user's files too: never hide those.
            hide = not Path.cwd().is_relative_to(self.root.resolve())
            path.mkdir(parents=True, exist_ok=True)
            if hide and not (self.root / ".gitignore").exists():
                (self.root / ".gitignore").write_text("*\n", encoding="utf-8")
        except OSError as error:
            raise UsageError(
                f"cannot make {path}: {error.strerror}. Choose another --root."
            ) from error
        return path

    def emit(self, event: str, /, **details: Any) -> None:
        """Call every plugin's event hook. One that raises is logged, and stops nothing."""
        for listener in self.registry.listeners(event):
            try:
                listener.function(*(copy.deepcopy(details[name]) for name in listener.argnames))
            except (Exception, SystemExit) as error:
                message = f"the hook {event} failed: {describe(error)}"
                self.log.warning(message, plugin=listener.plugin_name, exc_info=error)

    def say(self, text: str, *, passing: bool = False) -> None:
        """Show progress on stderr. A passing line is overwritten by the next."""
        terminal.say(text, passing=passing)

    @cached_property
    def log(self) -> Any:
        """A structlog logger."""
        return terminal.logger(debug=self.debug)

    def check_settings(self) -> None:
        """Warn of a name in the settings that nothing installed answers to."""
        plugins = [name for p in self.registry.plugins for name in (p.name, p.package)]
        former = [name for part in FORMER_PLUGINS for name in part.names]
        for name in sorted(self.settings.disabled - {*plugins, *former}):
            self.log.warning(
                f'cannot disable the unknown plugin "{name}". {suggest(name, plugins)}'
            )
        for kind in KINDS:
            known = [component.name for _, component in self.registry.components(kind)]
            for name in self.settings.tables.get(kind, {}):
                if name not in known and (hint := suggest(name, known)).startswith("Did"):
                    self.log.warning(f'wmo.toml: unknown {kind} "{name}". {hint}')

    def _build(
        self, protocol: type[T], kind: str, component: Component, arg: str, flags: dict[str, Any]
    ) -> T:
        if command := component.missing_install():
            raise UsageError(f"the {kind} {component.name} needs another package. Run: {command}")
        target = component.load()
        own = copy.copy(self)
        own.kind, own.name, own.arg = kind, component.name, arg
        own.options = self.settings.options(kind, own.name, getattr(target, "Options", None), flags)
        return cast(T, build(target, protocol, own, f"the {kind} {component.name}"))


def _is_module(name: str) -> bool:
    """Whether `name` in `name:word` is a module, and not a component that is missing."""
    return "." in name or targets.importable(name)
