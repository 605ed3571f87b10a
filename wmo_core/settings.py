"""`wmo.toml` and its environment twins. A flag beats the environment, which beats the file."""

from __future__ import annotations

import json
import os
import re
import tomllib
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar, overload

from wmo_core.errors import UsageError, suggest
from wmo_core.files import read_text
from wmo_core.hooks import KINDS

if TYPE_CHECKING:
    from pydantic import BaseModel


M = TypeVar("M", bound="BaseModel")


@dataclass(frozen=True)
class Settings:
    """The tables of `wmo.toml`, by kind and then by component.

    `variables` came from another machine's environment. This one's own beats them.
    """

    tables: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    variables: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def load(cls, path: Path = Path("wmo.toml")) -> Settings:
        if not path.exists():
            return cls()
        try:
            tables = tomllib.loads(read_text(path))
        except tomllib.TOMLDecodeError as error:
            raise UsageError(f"{path} is not valid TOML: {error}.") from error
        known = ["plugins", *KINDS]
        for name, table in tables.items():
            if name not in known:
                raise UsageError(f'{path}: unknown table "{name}". {suggest(name, known)}')
            if not isinstance(table, dict):
                raise UsageError(f"{path}: {name} must be a table.")
            if name == "plugins":
                _check_plugins_table(path, table)
            else:
                _check_kind_table(path, name, table)
        return cls(tables)

    @property
    def disabled(self) -> set[str]:
        """Plugins or packages that `WMO_DISABLE_PLUGINS`, or else the file, switches off."""
        if (names := os.environ.get("WMO_DISABLE_PLUGINS")) is not None:
            return set(names.replace(",", " ").split())
        return set(self.tables.get("plugins", {}).get("disabled", []))

    @overload
    def options(self, kind: str, name: str, model: type[M], flags: Mapping[str, Any]) -> M: ...

    @overload
    def options(self, kind: str, name: str, model: None, flags: Mapping[str, Any]) -> None: ...

    def options(
        self, kind: str, name: str, model: type[BaseModel] | None, flags: Mapping[str, Any]
    ) -> BaseModel | None:
        """A component's options. Flags that it does not declare, or that are None, are left out."""
        if model is not None and not hasattr(model, "model_fields"):
            raise UsageError(f"Options of the {kind} {name} must be a pydantic BaseModel.")
        where = f"options of [{kind}.{name}]"
        values = dict(self.tables.get(kind, {}).get(name, {}))
        _refuse_unknown_options(values, list(model.model_fields) if model else [], where)
        if model is None:
            return None
        variables_used = []
        for key, declared in model.model_fields.items():
            variable = self.variable(kind, name, key)
            text = os.environ.get(variable, self.variables.get(variable))
            if flags.get(key) is not None:
                values[key] = flags[key]
            elif text is not None:
                values[key] = _value_of(text, declared.annotation)
                variables_used.append(variable)
        if variables_used:
            where += f" with {', '.join(variables_used)}"

        from wmo_core.data.parsing import parse  # it imports pydantic, which `--help` goes without

        return parse(model, values, where)

    def only(self, *, kinds: Collection[str], services: Collection[str]) -> Settings:
        """The tables and variables of these alone, unread, to be sent to another machine."""
        tables = {kind: self.tables.get(kind, {}) for kind in kinds}
        every_service = self.tables.get("service", {})
        tables["service"] = {
            name: every_service[name] for name in services if name in every_service
        }
        prefixes = tuple(f"WMO_{kind.upper()}_" for kind in kinds)
        prefixes += tuple(self.variable("service", name, "") for name in services)
        variables = {name: text for name, text in os.environ.items() if name.startswith(prefixes)}
        return Settings(tables, variables)

    @staticmethod
    def variable(kind: str, name: str, option: str) -> str:
        """The environment variable that sets an option."""
        return re.sub(r"\W", "_", f"WMO_{kind}_{name}_{option}").upper()


def _refuse_unknown_options(given: Iterable[str], known: list[str], where: str) -> None:
    for key in given:
        if key not in known:
            raise UsageError(f'wmo.toml, {where}: unknown option "{key}". {suggest(key, known)}')


def unread_settings_file() -> Path | None:
    """A `wmo.toml` further up in this repository, if the working folder has none of its own."""
    here = Path.cwd()
    top = next((folder for folder in (here, *here.parents) if (folder / ".git").exists()), here)
    if (here / "wmo.toml").exists():
        return None
    files = [folder / "wmo.toml" for folder in here.parents if folder.is_relative_to(top)]
    return next((file for file in files if file.exists()), None)


def _value_of(text: str, option_type: object) -> Any:
    """A variable holds a list or a table as JSON. Pydantic converts any other text itself."""
    if option_type in (str, str | None) or not text.startswith(("[", "{")):
        return text
    try:
        return json.loads(text)
    except ValueError:
        return text


def _check_plugins_table(path: Path, table: Mapping[str, object]) -> None:
    for key, value in table.items():
        if key != "disabled":
            raise UsageError(
                f'{path}: unknown option "{key}" in [plugins]. Did you mean "disabled"?'
            )
        if not isinstance(value, list) or not all(isinstance(item, str) for item in value):
            raise UsageError(f'{path}: write disabled as a list, such as disabled = ["demo"].')


def _check_kind_table(path: Path, kind: str, table: Mapping[str, object]) -> None:
    """It holds only a table for each component, as `[judge.NAME]`."""
    for key, value in table.items():
        if not isinstance(value, dict):
            raise UsageError(f'{path}: "{key}" belongs in a table such as [{kind}.NAME].')
