"""Attributes as one flat mapping, and the lists that were spread over indexed keys."""

import base64
import re
from typing import Any

from wmo_core import Json

_NAMESPACES = {"gen_ai", "llm", "openinference", "tool", "input", "output", "session", "ai"}
_PAYLOADS = {"value", "arguments", "args", "result", "parameters", "input", "output"}
_BASE64_ID = re.compile(r"[\w+/-]{11}=|[\w+/-]{22}==")
_HEX_ID = re.compile(r"(?:0x)?([0-9a-fA-F]{16}|[0-9a-fA-F]{32})")


def attributes_of(logged: Any) -> Json:
    """From OTLP's list of typed pairs, a flat object, or Phoenix's nested one."""
    if isinstance(logged, list):
        return {pair["key"]: value_of(pair.get("value")) for pair in logged}
    if not logged or _NAMESPACES.isdisjoint(logged):
        return dict(logged or {})
    flat: Json = {}
    for key, value in logged.items():
        flat |= _flat(key, value) if key in _NAMESPACES else {key: value}
    return flat


def value_of(typed: Any) -> Any:
    """An OTLP `AnyValue` as plain JSON. A 64-bit integer is written as a string."""
    if not isinstance(typed, dict):
        return typed
    if "stringValue" in typed:
        return typed["stringValue"]
    for kind, value in typed.items():
        match kind:
            case "string_value" | "boolValue" | "bool_value":
                return value
            case "intValue" | "int_value":
                return int(value)
            case "doubleValue" | "double_value" | "bytesValue" | "bytes_value":
                return value
            case "arrayValue" | "array_value":
                return [value_of(item) for item in value.get("values") or []]
            case "kvlistValue" | "kvlist_value":
                return {p["key"]: value_of(p.get("value")) for p in value.get("values") or []}
    return typed or None


def id_of(logged: Any) -> str:
    """One spelling for an id, be it hex, base64 or a number."""
    if not isinstance(logged, str):
        return f"{logged:0{32 if logged >> 64 else 16}x}" if isinstance(logged, int) else ""
    if logged.endswith("=") and _BASE64_ID.fullmatch(logged):
        return base64.urlsafe_b64decode(logged).hex()
    return found[1].lower() if (found := _HEX_ID.fullmatch(logged)) else logged


def indexed(attributes: Json, name: str) -> list[Any]:
    """The list that was spread over `NAME.0.…`, `NAME.1.…`, or that stands under `NAME`."""
    prefix = f"{name}."
    spread = {key[len(prefix) :]: v for key, v in attributes.items() if key.startswith(prefix)}
    if not spread and isinstance(whole := attributes.get(name), list):
        return [_nested(item) if isinstance(item, dict) else item for item in whole]
    return listed(_nested(spread))


def listed(value: Any) -> list[Any]:
    """A list, from one whose indexes became keys."""
    if isinstance(value, dict):
        return [value[key] for key in sorted(filter(str.isdecimal, value), key=int)]
    return (
        [_nested(v) if isinstance(v, dict) else v for v in value] if isinstance(value, list) else []
    )


def _flat(key: str, value: Any) -> Json:
    if not isinstance(value, dict) or ("." in key and key.rpartition(".")[2] in _PAYLOADS):
        return {key: value}
    if key in ("input", "output") and "value" not in value:
        return {key: value}
    return {k: v for name, inner in value.items() for k, v in _flat(f"{key}.{name}", inner).items()}


def _nested(flat: Json) -> Json:
    tree: Json = {}
    for key, value in flat.items():
        *path, leaf = key.split(".", 12)
        node = tree
        for part in path:
            if not isinstance(inner := node.get(part), dict):
                inner = node[part] = {}
            node = inner
        node.setdefault(leaf, value)
    return tree
