"""Kinds of option that several clouds have."""

from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, SecretStr

from wmo_core import UsageError


def _split(value: Any) -> Any:
    return value.replace(",", " ").split() if isinstance(value, str) else value


Words = Annotated[tuple[str, ...], BeforeValidator(_split)]
KeyFile = Annotated[Path, AfterValidator(lambda path: path.expanduser().absolute())]


def revealed(secret: SecretStr | None) -> str | None:
    return secret.get_secret_value() if secret else None


def require_file(path: Path | None, backend: str) -> None:
    if path and not path.is_file():
        raise UsageError(f"options of [backend.{backend}]: there is no file {path}.")
