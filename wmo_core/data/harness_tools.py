"""The tools that a harness gets, and how a prompt describes them."""

import json
from collections.abc import Iterable, Sequence
from typing import Any

from wmo_core.data.chat import ToolSpec
from wmo_core.data.harness import Harness, Skill
from wmo_core.errors import CandidateError, suggest


def _tool(name: str, description: str, *arguments: str) -> ToolSpec:
    properties = {argument: {"type": "string"} for argument in arguments}
    parameters = {"type": "object", "properties": properties, "required": list(arguments)}
    return ToolSpec(name=name, description=description, parameters=parameters)


STANDARD_TOOLS = {
    tool.name: tool
    for tool in (
        _tool("bash", "Run a shell command and see what it printed.", "command"),
        _tool("read_file", "See the text of a file.", "path"),
        _tool("write_file", "Create a file, or replace all of its text.", "path", "content"),
        _tool("submit", "Give your final answer. Nothing runs after this.", "answer"),
        _tool("read_skill", "See the whole of one of your skills.", "name"),
    )
}


def tools_of(harness: Harness, offered: Sequence[ToolSpec]) -> list[ToolSpec]:
    """Those that the harness lists, or else all that the environment offers."""
    known = STANDARD_TOOLS | {tool.name: tool for tool in offered}
    names = harness.config.tools or [tool.name for tool in offered]
    for name in names:
        if name not in known:
            raise CandidateError(f'config.toml: unknown tool "{name}". {suggest(name, known)}')
    if harness.skills:
        names = [*names, "read_skill"]
    return [known[name] for name in dict.fromkeys(names)]


def skills_index(skills: Iterable[Skill]) -> str:
    return "\n".join(f"- {skill.name}: {skill.description}" for skill in skills)


def with_skills(prompt: str, skills: Sequence[Skill]) -> str:
    index = f"Skills (open one with read_skill):\n{skills_index(skills)}" if skills else ""
    return f"{prompt}\n\n{index}".strip()


def tools_text(tools: Iterable[ToolSpec]) -> str:
    """A signature for each tool, far shorter than its JSON schema. `?` marks what is optional."""
    lines = []
    for tool in tools:
        about = f": {' '.join(tool.description.split())}" if tool.description else ""
        lines.append(f"- {tool.name}({_fields(tool.parameters, tool.parameters, 0)}){about}")
        for name, schema in (tool.parameters.get("properties") or {}).items():
            if isinstance(schema, dict) and schema.get("description"):
                lines.append(f"  {name}: {' '.join(str(schema['description']).split())}")
    return "\n".join(lines)


def _fields(schema: Any, root: Any, depth: int) -> str:
    """An object's fields, as `id: string, note?: string`. `root` holds the `$defs`."""
    required = schema.get("required")
    if not isinstance(required, list):
        required = []
    fields = []
    for name, field in (schema.get("properties") or {}).items():
        mark = "" if name in required else "?"
        fields.append(f"{name}{mark}: {_shape(field, root, depth + 1)}")
    return ", ".join(fields)


def _shape(schema: Any, root: Any, depth: int) -> str:
    """A schema in short: `string`, `"a"|"b"`, `[integer]` or `{id: string}`."""
    if not isinstance(schema, dict) or depth > 6:  # a schema may refer to itself
        return "any"
    if "$ref" in schema:
        definitions = root.get("$defs") or root.get("definitions") or {}
        return _shape(definitions.get(str(schema["$ref"]).rpartition("/")[2]), root, depth + 1)
    if choices := schema.get("enum"):
        return "|".join(json.dumps(choice, ensure_ascii=False) for choice in choices)
    if shapes := schema.get("anyOf") or schema.get("oneOf"):
        return "|".join(_shape(shape, root, depth + 1) for shape in shapes)
    if schema.get("properties"):
        return f"{{{_fields(schema, root, depth)}}}"
    if "items" in schema:
        return f"[{_shape(schema['items'], root, depth + 1)}]"
    kind = schema.get("type", "any")
    return "|".join(map(str, kind)) if isinstance(kind, list) else str(kind)
