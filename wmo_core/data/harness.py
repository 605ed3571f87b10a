"""A harness: the files that make an agent out of a model."""

from __future__ import annotations

import re
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass

from pydantic import BaseModel, ConfigDict, Field

from wmo_core.data.parsing import parse
from wmo_core.errors import UsageError
from wmo_core.files import decode

__all__ = ["Harness", "HarnessConfig", "Skill"]

_SKILL = re.compile(r"\s*---[ \t]*\n(?P<head>.*?)\n---[ \t]*(?:\n|\Z)(?P<body>.*)", re.DOTALL)


class HarnessConfig(BaseModel):
    """The `[harness]` table of `config.toml`. With no `tools`, the agent gets the world's."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    tools: list[str] = []
    max_turns: int = Field(default=20, ge=1)
    max_output_tokens: int = Field(default=4096, ge=1)
    temperature: float = Field(default=0.7, ge=0, le=2)
    runtime_kind: str = "kit-python"


@dataclass(frozen=True)
class Skill:
    name: str
    description: str
    body: str


@dataclass(frozen=True)
class Harness:
    system_prompt: str
    config: HarnessConfig
    skills: tuple[Skill, ...]
    files: Mapping[str, str]

    @classmethod
    def from_files(cls, files: Mapping[str, str]) -> Harness:
        """The harness in a file tree, or a `UsageError` that names the file at fault."""
        if "SYSTEM.md" not in files:
            raise UsageError("the harness has no SYSTEM.md. Put the agent's prompt there.")
        config = _config(_text(files, "config.toml")) if "config.toml" in files else HarnessConfig()
        skills = tuple(
            _skill(path, match[1], _text(files, path))
            for path in sorted(files)
            if (match := re.fullmatch(r"skills/([^/]+)\.md", path))
        )
        return cls(_text(files, "SYSTEM.md").strip(), config, skills, files)


def _text(files: Mapping[str, str], path: str) -> str:
    return decode(files[path].encode("utf-8", "surrogateescape"), path)


def _config(text: str) -> HarnessConfig:
    try:
        tables = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise UsageError(f"config.toml is not valid TOML: {error}.") from error
    if stray := sorted(set(tables) - {"harness"}):
        raise UsageError(f'config.toml: "{stray[0]}" is outside the only table, [harness].')
    return parse(HarnessConfig, tables.get("harness", {}), "config.toml")


def _skill(path: str, name: str, text: str) -> Skill:
    match = _SKILL.fullmatch(text)
    lines = match["head"].split("\n") if match else []
    head = {
        k.strip(): v.strip().strip("\"'") for k, _, v in (line.partition(":") for line in lines)
    }
    if match is None or not head.get("description") or head.get("name") != name:
        raise UsageError(
            f"{path} must begin with the lines ---, name: {name}, description: WHEN TO USE IT, ---."
        )
    return Skill(name, head["description"], match["body"].strip())
