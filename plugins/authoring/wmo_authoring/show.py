"""`wmo plugin show`: where a plugin came from, what it provides, and the options of each part."""

import inspect
import json
import re
import textwrap
from argparse import ArgumentParser, Namespace
from importlib import metadata
from types import NoneType, UnionType
from typing import Annotated, Literal, Union, get_args, get_origin

from pydantic import BaseModel
from pydantic.fields import FieldInfo
from pydantic_core import to_jsonable_python

from wmo_core import Component, Context, Plugin, Registry, Report, UsageError, suggest, table


class Option(BaseModel):
    """`default` is written as JSON, and is None for a required option."""

    name: str
    type: str
    default: str | None
    description: str
    variable: str


class Part(BaseModel):
    kind: str
    name: str
    target: str
    description: str
    problem: str = ""
    options: list[Option] = []


class Shown(BaseModel):
    name: str
    package: str
    version: str
    module: str
    origin: str
    status: str
    cause: str
    events: list[str]
    components: list[Part]


class ShowCommand:
    def __init__(self, context: Context) -> None:
        self.context = context

    def configure(self, parser: ArgumentParser) -> None:
        parser.add_argument("name", metavar="NAME", help="a plugin, its package or a component")

    def run(self, args: Namespace) -> Report:
        plugin = _chosen(args.name, self.context.registry)
        parts = [self._part(kind, c) for kind, found in plugin.components.items() for c in found]
        facts = {**vars(plugin), "origin": _origin(plugin.package), "components": parts}
        shown = Shown.model_validate(facts)
        return Report(shown.model_dump(), _text(shown))

    def _part(self, kind: str, component: Component) -> Part:
        name = component.name
        part = Part(kind=kind, name=name, target=component.target, description=component.summary)
        if command := component.missing_install():
            part.problem = f"It needs another package. Run: {command}"
        try:
            target = component.load()
        except UsageError as error:
            part.problem = part.problem or f"It does not load: {error}"
            return part
        part.description = part.description or (inspect.getdoc(target) or "").partition("\n")[0]
        fields = getattr(getattr(target, "Options", None), "model_fields", {})
        variable = self.context.settings.variable
        part.options = [_option(key, one, variable(kind, name, key)) for key, one in fields.items()]
        return part


def _chosen(name: str, registry: Registry) -> Plugin:
    def provided(plugin: Plugin) -> list[str]:
        return [c.name for found in plugin.components.values() for c in found]

    plugins = registry.plugins
    found = [p for p in plugins if name in (p.name, f"{p.package}/{p.name}")]
    if not found and (former := registry.former(name.rpartition("/")[2])):
        return former
    if not found:
        found = [p for p in plugins if name == p.package or name in provided(p)]
    if not found:
        raise UsageError(f'unknown plugin "{name}". {suggest(name, [p.name for p in plugins])}')
    if len(found) > 1:
        choices = " or ".join(f"{p.package}/{p.name}" for p in found)
        raise UsageError(f'"{name}" fits more than one plugin. Write {choices}.')
    return found[0]


def _origin(package: str) -> str:
    """The URL that a package was installed from, if any, and the folder that it is in."""
    try:
        distribution = metadata.distribution(package)
    except (metadata.PackageNotFoundError, ValueError):
        return "not installed: added by the host program"
    direct = json.loads(distribution.read_text("direct_url.json") or "{}")
    if direct.get("dir_info", {}).get("editable"):
        return f"{direct['url']} (editable)"
    commit = direct.get("vcs_info", {}).get("commit_id")
    source = f"{direct['url']}@{commit[:12]}" if commit else direct.get("url")
    return ", ".join(filter(None, [source, f"installed in {distribution.locate_file('')}"]))


def _option(name: str, field: FieldInfo, variable: str) -> Option:
    default = None
    if not field.is_required():
        value = field.default_factory() if field.default_factory else field.default  # type: ignore[call-arg]
        default = json.dumps(to_jsonable_python(value, fallback=str), ensure_ascii=False)
    return Option(
        name=name,
        type=_type_name(field.annotation),
        default=default,
        description=field.description or "",
        variable=variable,
    )


def _type_name(annotation: object) -> str:
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        return _type_name(arguments[0])
    if origin is Literal:
        return " | ".join(json.dumps(choice, default=str) for choice in arguments)
    if origin in (Union, UnionType):
        return " | ".join(map(_type_name, arguments))
    if origin:
        return f"{_type_name(origin)}[{', '.join(map(_type_name, arguments))}]"
    return "None" if annotation is NoneType else getattr(annotation, "__name__", str(annotation))


def _text(shown: Shown) -> str:
    rows = [
        ("plugin", shown.name),
        ("package", f"{shown.package} {shown.version}"),
        ("origin", shown.origin),
        ("module", shown.module),
        ("status", f"{shown.status}: {shown.cause}" if shown.cause else shown.status),
        ("events", ", ".join(shown.events)),
    ]
    blocks = [table(row for row in rows if row[1])]
    for part in shown.components:
        lines = [part.description, part.problem]
        if part.options:
            key = f'"{part.name}"' if re.search(r"[^\w-]", part.name) else part.name
            pattern = part.options[0].variable.removesuffix(part.options[0].name.upper())
            lines.append(f"Options, under [{part.kind}.{key}] in wmo.toml or as {pattern}OPTION:")
            options = table(
                (f"{o.name} = {o.default or '(required)'}", f"{o.description} ({o.type})")
                for o in part.options
            )
            lines.append(textwrap.indent(options, "  "))
        body = textwrap.indent("\n".join(filter(None, lines)), "  ")
        blocks.append(f"{part.kind} {part.name}\n{body}".rstrip())
    return "\n\n".join(blocks)
