"""Structured output, as both of OpenAI's APIs ask for it."""

from typing import Any

from wmo_core import Json


def json_schema(schema: Json) -> Json:
    """Strict decoding is asked for wherever OpenAI allows it, since it refuses other schemas."""
    strict = schema.get("type") == "object" and _closed(schema)
    return {"name": "reply", "schema": schema, "strict": strict}


def _closed(node: Any) -> bool:
    """Whether every object requires all of its properties and allows no others."""
    if isinstance(node, list):
        return all(map(_closed, node))
    if not isinstance(node, dict):
        return True
    if node.get("type") == "object" and (
        node.get("additionalProperties") is not False
        or set(node.get("required", [])) != set(node.get("properties", {}))
    ):
        return False
    return all(map(_closed, node.values()))
