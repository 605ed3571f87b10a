"""A harness: the files that make an agent out of a model."""

from __future__ import annotations

import json
import re
import symtable
import tomllib
import warnings
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from pathlib import PurePosixPath

from pydantic import BaseModel, ConfigDict, Field

from wmo_core.data.chat import Message
from wmo_core.data.parsing import parse
from wmo_core.errors import UsageError
from wmo_core.files import decode

MAX_FILES = 1024
MAX_BYTES = 8 * 2**20
OWN_FILES = ("SYSTEM.md", "config.toml", "runtime.py")
SLUG = r"[a-z0-9]+(?:-[a-z0-9]+)*"

_PATH = re.compile(r"[a-z0-9]+(?:[/.-][a-z0-9]+)*")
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

    @classmethod
    def parse(cls, name: str, text: str) -> Skill:
        """The skill in the text of `skills/NAME.md`."""
        match = _SKILL.fullmatch(text)
        head = _front_matter(match["head"]) if match else {}
        if match is None or head.get("name", "").strip("\"'") != name:
            raise UsageError(
                f"skills/{name}.md must begin with the lines ---, name: {name}, "
                "description: WHEN TO USE IT, ---."
            )
        return cls(name, head.get("description", ""), match["body"].strip())

    def to_markdown(self) -> str:
        return f"---\nname: {self.name}\ndescription: {self.description}\n---\n{self.body}"


def _front_matter(text: str) -> dict[str, str]:
    """The fields of lines such as `name: do-sums`."""
    fields = {}
    for line in text.splitlines():
        key, _, value = line.partition(":")
        fields[key.strip()] = " ".join(value.split())
    return fields


@dataclass(frozen=True)
class Harness:
    """A checked harness. `files` holds the whole tree as clean text, however it was encoded."""

    system_prompt: str
    config: HarnessConfig
    skills: tuple[Skill, ...]
    files: Mapping[str, str]
    examples: tuple[list[Message], ...] = ()

    @classmethod
    def from_files(cls, files: Mapping[str, str]) -> Harness:
        """The harness in a file tree, or a `UsageError` that names the file at fault."""
        if "SYSTEM.md" not in files:
            raise UsageError("the harness has no SYSTEM.md. Put the agent's prompt there.")
        check_paths(files)
        texts = {path: _text(path, files[path]) for path in sorted(files)}
        size = sum(len(text.encode()) for text in texts.values())
        if size > MAX_BYTES:
            largest = max(texts, key=lambda path: len(texts[path]))
            raise UsageError(f"the harness has {size:,} bytes, over 8 MiB. Shorten {largest}.")
        if "runtime.py" in texts:
            check_runtime(texts["runtime.py"])
        skills = tuple(
            Skill.parse(PurePosixPath(path).stem, text)
            for path, text in texts.items()
            if path.startswith("skills/")
        )
        config = parse(HarnessConfig, config_table(texts.get("config.toml", "")), "config.toml")
        examples = tuple(_examples(texts.get("examples.jsonl", "")))
        return cls(texts["SYSTEM.md"].strip(), config, skills, texts, examples)


class _Example(BaseModel, extra="forbid"):
    """A line of `examples.jsonl`. `task` names the training task that it was cut from."""

    messages: list[Message]
    task: str | None = None


def _examples(text: str) -> Iterator[list[Message]]:
    for number, line in enumerate(text.split("\n"), 1):
        if not line.strip():
            continue
        where = f"examples.jsonl line {number}"
        try:
            messages = parse(_Example, json.loads(line), where).messages
        except (ValueError, RecursionError) as error:
            raise UsageError(f"{where} is not valid JSON: {error}.") from error
        if len(messages) < 2 or messages[0].role != "user":
            raise UsageError(f"{where}: begin with a user's message, and show its answer.")
        yield messages


def check_paths(paths: Collection[str]) -> None:
    """Refuse names that some file system, or the harness document, could not keep apart."""
    if len(paths) > MAX_FILES:
        raise UsageError(f"the harness has {len(paths):,} files, over {MAX_FILES:,}. Remove some.")
    own_files = [name.lower() for name in OWN_FILES]
    first_by_slug: dict[str, str] = {}
    for path in sorted(paths):
        slug = re.sub(r"[/.]", "-", path.lower())
        twin = first_by_slug.setdefault(slug, path)
        if twin != path:
            raise UsageError(
                f'the file names "{twin}" and "{path}" collide: they differ only by case, '
                "or by / . and -. Rename one."
            )
        check_path(path)
        for folder in map(str, PurePosixPath(path).parents):
            if folder in paths or folder in own_files:
                raise UsageError(f'"{folder}" names a file and the folder of "{path}". Rename one.')


def check_path(path: str) -> None:
    if path.startswith("skills/") or path == "skills":
        if not re.fullmatch(rf"skills/{SLUG}\.md", path):
            raise UsageError(
                f'bad file name "{path}": skills/ holds only NAME.md, such as skills/do-sums.md.'
            )
    elif path.partition("/")[0] in ("doc.json", "aliases.toml") or path == "runtime":
        raise UsageError(f'bad file name "{path}": it is reserved. Rename it.')
    elif path not in OWN_FILES and not _PATH.fullmatch(path):
        raise UsageError(
            f'bad file name "{path}": use runs of a-z and 0-9 joined by a single / . or -, '
            "such as lib/retry-rules.py."
        )
    if len(path) > 1024 or max(map(len, path.split("/"))) > 255:
        raise UsageError(f'bad file name "{path:.60}…": it is too long. Shorten it.')


def check_runtime(source: str) -> None:
    """Compile the source, and never run it."""
    try:
        with warnings.catch_warnings(action="ignore"):
            compile(source, "runtime.py", "exec", dont_inherit=True)
            names = symtable.symtable(source, "runtime.py", "exec").get_symbols()
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        raise UsageError(f"runtime.py does not compile: {error}.") from error
    if not any(name.get_name() == "run" and name.is_local() for name in names):
        raise UsageError("runtime.py has no run(kit). Define it at the top level.")


def config_table(text: str) -> dict[str, object]:
    try:
        tables = tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise UsageError(f"config.toml is not valid TOML: {error}.") from error
    if stray := sorted(set(tables) - {"harness"}):
        raise UsageError(f'config.toml: "{stray[0]}" is outside the only table, [harness].')
    table: dict[str, object] = tables.get("harness", {})
    return table


def _text(path: str, content: str) -> str:
    try:
        text = decode(content.encode("utf-8", "surrogateescape"), path)
    except UnicodeEncodeError as error:
        raise UsageError(f"{path} holds half of a surrogate pair. Remove it.") from error
    if "\0" in text:
        raise UsageError(f"{path} holds a NUL byte. A harness is made of text files: remove it.")
    return text
