"""Validate a user's data, and say what is wrong in their terms."""

from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from wmo_core.errors import UsageError, suggest

__all__ = ["parse"]

M = TypeVar("M", bound=BaseModel)


def parse(model: type[M], value: Any, where: str) -> M:
    """`value` as a `model`, or a `UsageError` that begins with `where`."""
    try:
        return model.model_validate(value)
    except ValidationError as error:
        # A misspelt field is also a missing one, and the misspelling is the better clue.
        problem = min(error.errors(), key=lambda problem: problem["type"] != "extra_forbidden")
        field = ".".join(map(str, problem["loc"]))
        if problem["type"] == "extra_forbidden":
            hint = suggest(field, model.model_fields) if "." not in field else "Remove it."
            message = f'unknown field "{field}". {hint}'
        elif problem["type"] == "missing":
            message = f'the field "{field}" is missing.'
        else:
            reason = problem["msg"].removeprefix("Value error, ")
            message = f"{field or 'the value'} is {problem['input']!r:.60}: {reason}."
        raise UsageError(f"{where}: {message}") from error
