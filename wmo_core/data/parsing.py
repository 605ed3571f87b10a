"""Validate a user's data, and say what is wrong in their terms."""

from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from wmo_core.errors import UsageError, suggest

M = TypeVar("M", bound=BaseModel)


def parse(model: type[M], value: Any, where: str) -> M:
    """`value` as a `model`, or a `UsageError` that begins with `where`."""
    try:
        return model.model_validate(value)
    except ValidationError as error:
        raise UsageError(f"{where}: {_explain(error, model)}") from error


def _explain(error: ValidationError, model: type[BaseModel]) -> str:
    problems = error.errors()
    # A misspelt field is also a missing one, and the misspelling is the better clue.
    unknown_fields = [problem for problem in problems if problem["type"] == "extra_forbidden"]
    problem = (unknown_fields or problems)[0]
    field = ".".join(map(str, problem["loc"]))
    if unknown_fields:
        hint = "Remove it." if "." in field else suggest(field, model.model_fields)
        return f'unknown field "{field}". {hint}'
    if problem["type"] == "missing":
        return f'the field "{field}" is missing.'
    reason = problem["msg"].removeprefix("Value error, ")
    return f"{field or 'the value'} is {problem['input']!r:.60}: {reason}."
