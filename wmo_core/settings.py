"""`wmo.toml` and its environment twins. A flag beats the environment, which beats the file."""

from __future__ import annotations

import json
import os
import re
import tomllib
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar, overload

from wmo_core.errors import UsageError, suggest
from wmo_core.files import read_text
from wmo_core.hooks import KINDS
from wmo_core.masking import Secrets
from wmo_core.variable_names import VariableNames

if TYPE_CHECKING:
    from pydantic import BaseModel


M = TypeVar("M", bound="BaseModel")

# Options that decide a verdict, and so are never passed over in a `wmo.toml` further up. The first
# hold no path, and apply from any folder. The second may, so to go without them is refused.
_PROOF_OPTIONS = ("alpha", "margin", "objective")
_SCORING_OPTIONS_OF_A_WORLD = ("judge", "env", "max_user_turns")


@dataclass(frozen=True)
class Settings:
    """The tables of `wmo.toml`, by kind and then by component.

    `variables` came from another machine's environment. This one's own beats them.
    `unread` is a `wmo.toml` further up in the repository, if the working folder has none.
    """

    FILE: ClassVar[Path] = Path("wmo.toml")

    tables: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    variables: Mapping[str, str] = field(default_factory=dict)
    unread: Path | None = None
    _names: VariableNames = field(
        default_factory=VariableNames, init=False, repr=False, compare=False
    )

    @classmethod
    def load(cls, path: Path = FILE) -> Settings:
        if not path.exists():
            return cls(unread=_file_further_up() if path == cls.FILE else None)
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
        if (kind, name) == ("service", "search"):
            further_up = self._unread_table(kind, name)
            values |= {key: further_up[key] for key in _PROOF_OPTIONS if key in further_up}
        known = list(model.model_fields) if model else []
        _refuse_unknown_options(values, known, where)
        variables = [self.variable(kind, name, key) for key in known]
        self._names.check_options(self.variable(kind, name, ""), variables)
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
        if kind in ("provider", "backend"):
            _remember_keys_among(values, f"{kind}.{name}")
        if variables_used:
            where += f" with {', '.join(variables_used)}"

        from wmo_core.data.parsing import parse  # it imports pydantic, which `--help` goes without

        options = parse(model, values, where)
        self.refuse_unread(kind, name, options, _scoring_options(kind, name, known))
        return options

    def refuse_unread(self, kind: str, name: str, options: BaseModel, keys: Sequence[str]) -> None:
        """Refuse to go on if the `unread` file would have changed one of these options.

        One that a flag or a variable has set would have beaten the file anyway.
        """
        if self.unread is None or not keys:
            return
        table = self._unread_table(kind, name)
        defaults = options.model_dump(mode="json", include=set(keys) - options.model_fields_set)
        missed = [key for key in defaults if key in table and table[key] != defaults[key]]
        if missed:
            raise UsageError(
                f"{self.unread} sets {', '.join(missed)} under [{kind}.{name}], which would not "
                f"apply in this folder.\nRun this in {self.unread.parent}, or give each as a flag "
                "or variable. If this folder is a project of its own, put a wmo.toml in it."
            )

    def warn_of_misspelt_variables(self, components: Iterable[tuple[str, str]]) -> None:
        """`components` are the kind and name of each one that is installed."""
        self._names.check_prefixes({self.variable(kind, name, "") for kind, name in components})

    def _unread_table(self, kind: str, name: str) -> Mapping[str, Any]:
        if self.unread is None:
            return {}
        table: Mapping[str, Any] = Settings.load(self.unread).tables.get(kind, {}).get(name, {})
        return table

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


def _scoring_options(kind: str, name: str, known: Sequence[str]) -> Sequence[str]:
    """The options that change a score. The `command` benchmark names its own, as a run starts."""
    if (kind, name) == ("benchmark", "world"):
        return _SCORING_OPTIONS_OF_A_WORLD
    if kind in ("judge", "benchmark") and (kind, name) != ("benchmark", "command"):
        return known
    return ()


def _refuse_unknown_options(given: Iterable[str], known: list[str], where: str) -> None:
    for key in given:
        if key not in known:
            raise UsageError(f'wmo.toml, {where}: unknown option "{key}". {suggest(key, known)}')


def _file_further_up() -> Path | None:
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


def _remember_keys_among(options: Mapping[str, Any], table: str) -> None:
    """A key that is given as an option is masked like one in a variable."""
    for key, value in options.items():
        if isinstance(value, str):
            Secrets.remember(f"{table}.{key}", value)
        elif key == "headers" and isinstance(value, dict):
            lines = [f"{name}: {text}" for name, text in value.items()]
            Secrets.remember(f"{table}.headers", "\n".join(lines))
