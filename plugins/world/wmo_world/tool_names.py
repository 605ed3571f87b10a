"""What a tool's name and description suggest that it does."""

import tomllib
from importlib.resources import files
from typing import Literal

from wmo_core import ToolSpec
from wmo_world.calls import words

Effect = Literal["read", "write", "none"]
_LISTS = tomllib.loads(files("wmo_world").joinpath("verbs.toml").read_text(encoding="utf-8"))
_READ, _WRITE, _ACTS, _CREATE, _REMOVE, _PROGRAM, _SHELL = (
    frozenset(_LISTS[name].split())
    for name in ("read", "write", "acts", "create", "remove", "program", "shell")
)


def verb_effect(tool: str) -> Effect | None:
    """What the first verb in the name suggests."""
    for word in words(tool):
        if word in _READ:
            return "write" if {"or", "and", "in", "out"} & set(words(tool)[1:2]) else "read"
        if word in _WRITE:
            return "write"
    return None


def described_effect(tool: ToolSpec) -> Effect | None:
    """What its name suggests, or else the verb that its description begins with."""
    first, second, *_ = *words(tool.description), "", ""
    if first.removesuffix("s") in _ACTS and second in ("a", "an"):
        return verb_effect(tool.name) or "write"
    if first in ("return", "returns"):  # said of every function's result
        first = ""
    return verb_effect(tool.name) or verb_effect(first) or verb_effect(first.removesuffix("s"))


def nouns_in(name: str) -> list[str]:
    return [w.removesuffix("s") for w in words(name) if len(w) > 2 and verb_effect(w) is None]


def creates(tool: str) -> bool:
    return verb_effect(tool) != "read" and not _CREATE.isdisjoint(words(tool))


def removes(tool: str) -> bool:
    return not _REMOVE.isdisjoint(words(tool))
