"""A harness as a document of named surfaces, each with a hash, and as the files that it becomes.

Ids, hashes and the JSON form are those of world-model-optimizer 0.2.0, so its stores open here.
"""

from __future__ import annotations

import hashlib
import json
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from enum import StrEnum
from importlib.resources import files as package_files
from typing import Any, Self

from pydantic import BaseModel, Field, model_validator

from wmo_core.compat.host import Host
from wmo_core.compat.root import default_root
from wmo_core.context import Context
from wmo_core.data.chat import ToolSpec
from wmo_core.data.harness import (
    OWN_FILES,
    SLUG,
    Harness,
    HarnessConfig,
    Skill,
    check_paths,
    config_table,
)
from wmo_core.data.harness_tools import STANDARD_TOOLS, tools_of, tools_text, with_skills
from wmo_core.data.parsing import parse
from wmo_core.errors import UsageError

TOOL_POLICY_ID = "tool_policy:main"
WORLD_TOOLS_ID = "tool_policy:world"
"""In place of `tool_policy:main`, which may list only the standard tools: a list of any tools."""
MAX_TURNS_ID = "param:max-turns"
MAX_OUTPUT_TOKENS_ID = "param:max-output-tokens"
TEMPERATURE_ID = "param:temperature"
RUNTIME_KIND_ID = "param:runtime-kind"
CODE_RUNTIME_ID = "code:runtime"

_DEFAULT_TOOLS = ["bash", "read_file", "write_file", "submit"]
_PARAMS = {
    "max_turns": MAX_TURNS_ID,
    "max_output_tokens": MAX_OUTPUT_TOKENS_ID,
    "temperature": TEMPERATURE_ID,
    "runtime_kind": RUNTIME_KIND_ID,
}


class SurfaceKind(StrEnum):
    PROMPT = "prompt"
    SKILL = "skill"
    TOOL_POLICY = "tool_policy"
    PARAM = "param"
    CODE = "code"


class Surface(BaseModel):
    """One part of a harness. Its id is `KIND:SLUG`; `budget` is the most characters it may hold."""

    id: str
    kind: SurfaceKind
    content: str
    path: str | None = None
    budget: int | None = Field(default=None, ge=1)

    @classmethod
    def of(cls, id: str, content: str, path: str | None = None) -> Surface:
        return cls(id=id, kind=SurfaceKind(id.partition(":")[0]), content=content, path=path)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.path is not None:
            with _as_value_error():
                check_paths([self.path])
            if self.path in OWN_FILES or self.path.startswith("skills/"):
                raise ValueError(f'"{self.path}" is the file of another surface')
            if self.id != code_surface_id(self.path):
                raise ValueError(f'"{self.path}" must be the surface {code_surface_id(self.path)}')
        if not re.fullmatch(f"{self.kind}:{SLUG}", self.id):
            raise ValueError(f'the id "{self.id}" must be {self.kind}:SLUG, in a-z, 0-9 and -')
        if re.search("[\0\ud800-\udfff]", self.content):
            raise ValueError(f"{self.id} holds a NUL or a surrogate")
        if self.budget is not None and len(self.content) > self.budget:
            raise ValueError(f"{self.id} is over its budget of {self.budget} characters")
        return self

    @property
    def slug(self) -> str:
        return self.id.partition(":")[2]

    @property
    def content_hash(self) -> str:
        return digest(self.content)


class HarnessDoc(BaseModel):
    """A valid harness. `version` is 0 until a store saves it."""

    name: str
    version: int = Field(default=0, ge=0)
    surfaces: list[Surface]

    @model_validator(mode="after")
    def _check(self) -> Self:
        self.surfaces = sorted(self.surfaces, key=lambda surface: surface.id)
        for id, count in Counter(surface.id for surface in self.surfaces).items():
            if count > 1:
                raise ValueError(f"duplicate surface {id}")
        if not self._of_kind(SurfaceKind.PROMPT):
            raise ValueError("a harness needs at least one prompt surface")
        for surface in self._of_kind(SurfaceKind.CODE):
            if surface.path is None and surface.id != CODE_RUNTIME_ID:
                raise ValueError(f"{surface.id} needs a path: only {CODE_RUNTIME_ID} has none")
        if self.surface(TOOL_POLICY_ID) and self.surface(WORLD_TOOLS_ID):
            raise ValueError(f"keep only one of {TOOL_POLICY_ID} and {WORLD_TOOLS_ID}")
        if self.surface(TOOL_POLICY_ID) and not _are_standard(self.tools()):
            raise ValueError(
                f"{TOOL_POLICY_ID} must list submit, and only tools of "
                f"{', '.join(STANDARD_TOOLS)}. List any others in {WORLD_TOOLS_ID} instead"
            )
        with _as_value_error():
            self.harness()
        return self

    @classmethod
    def baseline(cls, name: str = "baseline") -> HarnessDoc:
        parts = {
            "prompt:core": _shipped("SYSTEM.md").strip(),
            TOOL_POLICY_ID: "\n".join(_DEFAULT_TOOLS),
            MAX_TURNS_ID: "20",
            TEMPERATURE_ID: "0.7",
        }
        return cls(name=name, surfaces=[Surface.of(id, text) for id, text in parts.items()])

    @classmethod
    def from_files(cls, name: str, files: Mapping[str, str]) -> HarnessDoc:
        """The document of a file tree, or a `UsageError` that names the file at fault."""
        harness = Harness.from_files(files)
        parts = {f"skill:{skill.name}": skill.to_markdown() for skill in harness.skills}
        parts["prompt:core"] = harness.files["SYSTEM.md"]
        if "runtime.py" in files:
            parts[CODE_RUNTIME_ID] = harness.files["runtime.py"]
        if tools := harness.config.tools:
            parts[TOOL_POLICY_ID if _are_standard(tools) else WORLD_TOOLS_ID] = "\n".join(tools)
        for key, value in config_table(harness.files.get("config.toml", "")).items():
            if key in _PARAMS and value != "kit-python":
                parts[_PARAMS[key]] = str(value)
        code = [
            Surface.of(code_surface_id(path), text, path)
            for path, text in harness.files.items()
            if path not in OWN_FILES and not path.startswith("skills/")
        ]
        return cls(name=name, surfaces=[Surface.of(*part) for part in parts.items()] + code)

    def to_files(self) -> dict[str, str]:
        """The files. Several prompt surfaces become one, and budgets are dropped."""
        config = self._config().model_dump()
        if not config["tools"]:
            del config["tools"]
        lines = [f"{k} = {json.dumps(value, ensure_ascii=False)}\n" for k, value in config.items()]
        files = {"SYSTEM.md": self.system_prompt(), "config.toml": "[harness]\n" + "".join(lines)}
        files |= {f"skills/{s.slug}.md": s.content for s in self._of_kind(SurfaceKind.SKILL)}
        files |= {s.path or "runtime.py": s.content for s in self._of_kind(SurfaceKind.CODE)}
        return dict(sorted(files.items()))

    def harness(self) -> Harness:
        """What a `Runtime` plays."""
        return Harness.from_files(self.to_files())

    def runtime(self, provider: Any, *, backend: str = "local", **options: Any) -> Any:
        """An object whose `run(task_id, instruction, environment)` plays this harness."""
        if backend != "local":
            raise ValueError(f'unknown backend "{backend}": a harness runs in a local sandbox')
        return Context(default_root()).service(Host).bind(self.harness(), provider, options)

    @property
    def doc_hash(self) -> str:
        lines = []
        for surface in self.surfaces:
            line = f"{surface.id}\0{surface.content_hash}"
            if surface.path is not None:
                line += f"\0path={surface.path}"
            lines.append(line)
        return digest("\n".join(lines))

    def surface(self, surface_id: str) -> Surface | None:
        return next((surface for surface in self.surfaces if surface.id == surface_id), None)

    def surface_hashes(self) -> dict[str, str]:
        return {surface.id: surface.content_hash for surface in self.surfaces}

    def system_prompt(self) -> str:
        return "\n\n".join(surface.content for surface in self._of_kind(SurfaceKind.PROMPT))

    def assembled_prompt(self) -> str:
        """The system prompt, the index of skills and the tools."""
        offered = [STANDARD_TOOLS.get(name) or ToolSpec(name=name) for name in self.tools()]
        listing = tools_text(tools_of(self.harness(), offered))
        return f"{with_skills(self.system_prompt(), self.skills())}\n\nTools:\n{listing}"

    def tools(self) -> list[str]:
        """The listed tools. With no list, these defaults yield to a world's own tools."""
        listed = self._listed_tools()
        return list(_DEFAULT_TOOLS) if listed is None else listed

    def max_turns(self) -> int:
        return self._config().max_turns

    def max_output_tokens(self) -> int:
        return self._config().max_output_tokens

    def temperature(self) -> float:
        return self._config().temperature

    def runtime_kind(self) -> str:
        return self._config().runtime_kind

    def skills(self) -> list[Skill]:
        return [Skill.parse(s.slug, s.content) for s in self._of_kind(SurfaceKind.SKILL)]

    def code_files(self) -> list[Surface]:
        return [surface for surface in self.surfaces if surface.path is not None]

    def _of_kind(self, kind: SurfaceKind) -> list[Surface]:
        return [surface for surface in self.surfaces if surface.kind is kind]

    def _listed_tools(self) -> list[str] | None:
        policy = self.surface(TOOL_POLICY_ID) or self.surface(WORLD_TOOLS_ID)
        if policy is None:
            return None
        return [line.strip() for line in policy.content.splitlines() if line.strip()]

    def _config(self) -> HarnessConfig:
        table: dict[str, object] = {"tools": self._listed_tools() or []}
        for key, id in _PARAMS.items():
            if surface := self.surface(id):
                table[key] = surface.content.strip()
        return parse(HarnessConfig, table, "a param")


class HarnessSourceFile(BaseModel, frozen=True):
    path: str
    content: str


class HarnessSourceTree(BaseModel, frozen=True):
    """The files of a harness, with valid names."""

    files: tuple[HarnessSourceFile, ...]

    @model_validator(mode="after")
    def _check(self) -> Self:
        if len(self.file_map()) < len(self.files):
            raise ValueError("duplicate path in the source tree")
        with _as_value_error():
            check_paths(self.file_map())
        return self

    @classmethod
    def of(cls, files: Mapping[str, str]) -> HarnessSourceTree:
        return cls(files=tuple(HarnessSourceFile(path=p, content=files[p]) for p in sorted(files)))

    @classmethod
    def from_doc(cls, doc: HarnessDoc) -> HarnessSourceTree:
        return cls.of(doc.to_files())

    def to_doc(self, name: str) -> HarnessDoc:
        with _as_value_error():
            return HarnessDoc.from_files(name, self.file_map())

    def file_map(self) -> dict[str, str]:
        return dict(sorted((file.path, file.content) for file in self.files))


def code_baseline(name: str = "baseline") -> HarnessDoc:
    """The baseline, with the built-in loop written out as a `runtime.py` that can be edited."""
    loop = Surface.of(CODE_RUNTIME_ID, _shipped("runtime.py.txt"))
    return HarnessDoc(name=name, surfaces=[*HarnessDoc.baseline().surfaces, loop])


def code_surface_id(path: str) -> str:
    return "code:" + re.sub("[/.]", "-", path)


def digest(text: str) -> str:
    return hashlib.blake2b(text.encode(), digest_size=16).hexdigest()


def _are_standard(tools: list[str]) -> bool:
    return "submit" in tools and set(tools) <= set(STANDARD_TOOLS)


def _shipped(name: str) -> str:
    return (package_files("wmo_core.compat") / "baseline" / name).read_text(encoding="utf-8")


@contextmanager
def _as_value_error() -> Iterator[None]:
    """Callers of the document catch `ValueError`, as pydantic's validators do."""
    try:
        yield
    except UsageError as error:
        raise ValueError(str(error).removesuffix(".")) from error
