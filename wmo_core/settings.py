"""`wmo.toml` and its environment twins. A flag beats the environment, which beats the file."""

from __future__ import annotations

import json
import os
import re
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar, overload

from wmo_core.errors import UsageError, suggest
from wmo_core.files import read_text
from wmo_core.hooks import KINDS

if TYPE_CHECKING:
    from pydantic import BaseModel

__all__ = ["Settings"]

M = TypeVar("M", bound="BaseModel")


@dataclass(frozen=True)
class Settings:
    tables: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)

    @classmethod
    def load(cls, path: Path = Path("wmo.toml")) -> Settings:
        if not path.exists():
            return cls()
        try:
            tables = tomllib.loads(read_text(path))
        except tomllib.TOMLDecodeError as error:
            raise UsageError(f"{path} is not valid TOML: {error}.") from error
        for name, table in tables.items():
            if name not in (known := ["plugins", *KINDS]):
                raise UsageError(f'{path}: unknown table "{name}". {suggest(name, known)}')
            _check_table(path, name, table)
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
        values = dict(self.tables.get(kind, {}).get(name, {}))
        where = f"options of [{kind}.{name}]"
        if model is not None and not hasattr(model, "model_fields"):
            raise UsageError(f"Options of the {kind} {name} must be a pydantic BaseModel.")
        known = list(model.model_fields) if model else []
        for key in values:
            if key not in known:
                raise UsageError(
                    f'wmo.toml, {where}: unknown option "{key}". {suggest(key, known)}'
                )
        if model is None:
            return None
        variables = []
        for key, declared in model.model_fields.items():
            variable = self.variable(kind, name, key)
            if flags.get(key) is not None:
                values[key] = flags[key]
            elif (text := os.environ.get(variable)) is not None:
                is_text = declared.annotation in (str, str | None)
                values[key] = text if is_text else _from_environment(text)
                variables.append(variable)
        from wmo_core.data.parsing import parse

        return parse(model, values, " with ".join(filter(None, [where, ", ".join(variables)])))

    @staticmethod
    def variable(kind: str, name: str, option: str) -> str:
        """The environment variable that sets an option."""
        return re.sub(r"\W", "_", f"WMO_{kind}_{name}_{option}").upper()


def _from_environment(text: str) -> Any:
    try:
        return json.loads(text) if text.startswith(("[", "{")) else text
    except ValueError:
        return text


def _check_table(path: Path, name: str, table: Any) -> None:
    if not isinstance(table, dict):
        raise UsageError(f"{path}: {name} must be a table.")
    for key, value in table.items():
        if name != "plugins":
            if not isinstance(value, dict):
                raise UsageError(f'{path}: "{key}" belongs in a table such as [{name}.NAME].')
        elif key != "disabled":
            raise UsageError(
                f'{path}: unknown option "{key}" in [plugins]. Did you mean "disabled"?'
            )
        elif not isinstance(value, list) or not all(isinstance(item, str) for item in value):
            raise UsageError(f'{path}: write disabled as a list, such as disabled = ["demo"].')
