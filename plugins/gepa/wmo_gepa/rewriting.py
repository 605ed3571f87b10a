"""Ask a model for a new text, and refuse a reply that cannot be one."""

import ast
import json
import re
import tomllib
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from importlib.resources import files
from pathlib import PurePosixPath
from string import Template

from gepa.strategies.instruction_proposal import InstructionProposalSignature

from wmo_core import CandidateError, ChatRequest, Message, Model
from wmo_gepa.edits import edited, has_edits
from wmo_gepa.parts import Part

_FENCE = re.compile(r"^[ \t]*(`{3,})", re.MULTILINE)
_HYPOTHESIS = re.compile(r"^\W*hypothesis\W*:[ *]*(.*)\n?", re.IGNORECASE | re.MULTILINE)
_PROSE = (".md", ".txt")
_PARSERS: dict[str, Callable[[str], object]] = {
    ".py": ast.parse,
    ".json": json.loads,
    ".toml": tomllib.loads,
}
_ROOM_TO_THINK = 4096


@dataclass(frozen=True)
class Rewrite:
    """A model's new text, and its hypothesis if it gave one."""

    hypothesis: str
    text: str


def prompt(name: str, /, **values: str) -> str:
    text = (files(__package__) / f"prompts/{name}.md").read_text(encoding="utf-8")
    return Template(text).substitute(values)


def fenced(text: str) -> str:
    """A code block whose fence is longer than any in the text."""
    longest = max(re.findall("`{3,}", text), key=len, default="``")
    fence = longest + "`"
    return f"{fence}\n{text}\n{fence}"


def rewrite(model: Model, path: str, old: str, request: str) -> Rewrite:
    return read_reply(path, ask(model, path, old, request))


def ask(model: Model, path: str, old: str, request: str) -> str:
    """The model's reply, with room in it for a text as long as the `old` one."""
    messages = [Message(role="user", content=request)]
    reply = model.chat(ChatRequest(messages=messages, max_tokens=_ROOM_TO_THINK + len(old) // 2))
    if reply.finish != "stop":
        raise CandidateError(f"the model's new {path} was cut off ({reply.finish})")
    return reply.message.content


def read_change(part: Part, original: str, reply: str) -> Rewrite:
    """The whole new file, from a reply with edits or with a new text for the part."""
    if has_edits(reply) and not has_edits(original):
        hypothesis_line = _HYPOTHESIS.search(reply)
        hypothesis = hypothesis_line[1].strip() if hypothesis_line else ""
        new = edited(part.path, original, reply)
    else:
        rewritten = read_reply(part.path, reply)
        hypothesis, new = rewritten.hypothesis, part.file_with(rewritten.text, original)
    check_syntax(part.path, original, new)
    return Rewrite(hypothesis, new)


def read_reply(path: str, reply: str) -> Rewrite:
    """Prose may come with no fence, as small models write it. Code may not."""
    fence = _FENCE.search(reply)
    preamble = reply[: fence.start()] if fence else reply
    hypothesis_line = _HYPOTHESIS.search(preamble)
    if fence:
        extra = "`" * (len(fence[1]) - 3)  # the extractor knows only fences of three
        block = "```" + reply[fence.end() :]
        text = InstructionProposalSignature.output_extractor(block)["new_instruction"]
        text = text.removesuffix(extra).rstrip()
    elif PurePosixPath(path).suffix in _PROSE:
        text = _HYPOTHESIS.sub("", reply, count=1).strip()
    else:
        raise CandidateError(f"the model's reply has no fenced block with the new {path}")
    if not text:
        raise CandidateError(f"the model's new {path} is empty")
    return Rewrite(hypothesis_line[1].strip() if hypothesis_line else "", text)


def check_syntax(path: str, old: str, new: str) -> None:
    """A file that parsed must still parse. Nothing is run."""
    error = _syntax_error(path, new)
    if error and not _syntax_error(path, old):
        raise CandidateError(f"the model's new {path} does not parse: {error}")


def _syntax_error(path: str, text: str) -> str | None:
    parse = _PARSERS.get(PurePosixPath(path).suffix)
    if parse is None:
        return None
    try:
        with warnings.catch_warnings(action="ignore"):
            parse(text.removeprefix("\ufeff"))
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        return str(error) or type(error).__name__
    return None
