"""The user's settings that go to a worker with each episode."""

import json
import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self

from pydantic import BaseModel

from wmo_core import Settings

# What a worker builds in order to play. Other settings may hold keys, and stay on this machine.
_KINDS = ("runtime", "simulator")
_SERVICES = ("worlds", "sandbox")


@dataclass(frozen=True)
class WorkerSettings(Settings):
    """A part of `wmo.toml`, and the environment `variables` that override that part.

    They travel as they were written. Each is first read on the worker, for the component that it
    belongs to. The worker's own environment beats both.
    """

    variables: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def taken_from(cls, settings: Settings) -> Self:
        tables = {kind: settings.tables.get(kind, {}) for kind in _KINDS}
        services = settings.tables.get("service", {})
        tables["service"] = {name: services[name] for name in _SERVICES if name in services}
        prefixes = (
            *(f"WMO_{kind.upper()}_" for kind in _KINDS),
            *(settings.variable("service", name, "") for name in _SERVICES),
        )
        variables = {name: text for name, text in os.environ.items() if name.startswith(prefixes)}
        return cls(tables, variables)

    def options(
        self, kind: str, name: str, model: type[BaseModel] | None, flags: Mapping[str, Any]
    ) -> Any:
        table = dict(self.tables.get(kind, {}).get(name, {}))
        declared = model.model_fields if model else {}
        for option, info in declared.items():
            text = self.variables.get(self.variable(kind, name, option))
            if text is not None:
                table[option] = _value_of(text, info.annotation)
        return Settings({kind: {name: table}}).options(kind, name, model, flags)


def _value_of(text: str, option_type: object) -> object:
    """A variable holds a list or a table as JSON. Pydantic converts any other text itself."""
    if option_type in (str, str | None) or not text.startswith(("[", "{")):
        return text
    try:
        return json.loads(text)
    except ValueError:
        return text
