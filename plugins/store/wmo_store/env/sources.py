"""The list of loaded files, which holds paths and names but never a value."""

from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ValidationError

from wmo_core import Context, UsageError, read_text, suggest, write_whole
from wmo_store.env.dotenv import read_variables

_FILE = "env.json"


class Source(BaseModel):
    """`allow` is None for every variable in the file."""

    path: Path
    allow: list[str] | None = None

    def read(self) -> dict[str, str]:
        variables = read_variables(self.path)
        for name in self.allow or ():
            if name not in variables:
                raise UsageError(f'{self.path} does not set "{name}". {suggest(name, variables)}')
        return {name: variables[name] for name in self.allow or variables}


class _Saved(BaseModel):
    format: Literal[1] = 1
    sources: list[Source]


def saved_sources(context: Context) -> list[Source]:
    path = context.root / _FILE
    if not path.exists():
        return []
    try:
        return _Saved.model_validate_json(read_text(path)).sources
    except ValidationError as error:
        raise UsageError(
            f"{path} is damaged, or from a newer wmo. Run wmo env clear, and load again."
        ) from error


def save_sources(context: Context, sources: list[Source]) -> None:
    with write_whole(context.folder() / _FILE) as file:
        file.write(_Saved(sources=sources).model_dump_json(indent=2) + "\n")
