"""Between a conversation and tokens, by the model's own chat template and tokenizer."""

import json
import re
from collections.abc import Sequence
from datetime import datetime
from typing import Any, NoReturn

import jinja2
from jinja2.sandbox import ImmutableSandboxedEnvironment
from tokenizers import Tokenizer

from wmo_core import CandidateError, Message, UsageError, read_text
from wmo_local.checkpoint import EXAMPLE, Checkpoint, damaged

Tokens = tuple[int, ...]


class Template:
    def __init__(self, checkpoint: Checkpoint) -> None:
        config = checkpoint.json("tokenizer_config.json")
        self._tokenizer = _tokenizer(checkpoint)
        self._template = _chat_template(checkpoint)
        self._names = {
            name: token["content"] if isinstance(token, dict) else token
            for name, token in config.items()
            if name.endswith("_token") and isinstance(token, str | dict)
        }
        added = checkpoint.json("tokenizer.json").get("added_tokens", [])
        special = [re.escape(token["content"]) for token in added if token["special"]]
        self._special = re.compile("|".join(special) or "(?!)")
        ends = [
            checkpoint.shape.eos_token_id,
            checkpoint.json("generation_config.json").get("eos_token_id"),
            self._tokenizer.token_to_id(self._names.get("eos_token", "")),
        ]
        listed = [end if isinstance(end, list) else [end] for end in ends if end is not None]
        self.end_tokens = sorted({token for tokens in listed for token in tokens})

    def prompt(self, messages: Sequence[Message], preamble: int) -> tuple[Tokens, Tokens]:
        """The tokens of the preamble, or else of the system prompt, and those of the rest."""
        turns = [(message.role, self._inert(_text(message))) for message in messages]
        whole = self._encode(turns)
        opening = turns[:preamble]
        if not opening and turns and messages[0].role == "system":
            opening = turns[:1]
        if not opening:
            return (), whole
        # Templates frame a message in many ways, so see what two other conversations share.
        one = self._encode([*opening, ("user", "A")])
        other = self._encode([*opening, ("user", "1")])
        shared = 0
        for token, in_one, in_other in zip(whole[:-1], one, other, strict=False):
            if not token == in_one == in_other:
                break
            shared += 1
        return whole[:shared], whole[shared:]

    def text(self, tokens: Sequence[int]) -> str:
        return str(self._tokenizer.decode(list(tokens), skip_special_tokens=True)).strip()

    def _inert(self, text: str) -> str:
        """A control token in a message stays text, so that it cannot begin another turn."""
        text = text.encode("utf-8", "replace").decode()
        return self._special.sub(lambda match: f"{match[0][0]}\u200b{match[0][1:]}", text)

    def _encode(self, turns: Sequence[tuple[str, str]]) -> Tokens:
        messages = [
            {"role": "user" if role == "tool" else role, "content": text} for role, text in turns
        ]
        try:
            text = self._template.render(
                messages=messages, add_generation_prompt=True, enable_thinking=False, **self._names
            )
        except jinja2.TemplateError as error:
            raise CandidateError(f"the model's chat template refused the chat: {error}") from error
        return tuple(self._tokenizer.encode(text, add_special_tokens=False).ids)


def _text(message: Message) -> str:
    calls = [
        call.unparsed or _to_json({"tool": call.name, "arguments": call.arguments})
        for call in message.tool_calls
    ]
    return "\n".join(filter(None, [message.content, *calls]))


def _tokenizer(checkpoint: Checkpoint) -> Any:
    path = checkpoint.folder / "tokenizer.json"
    text = read_text(path)
    try:
        tokenizer = Tokenizer.from_str(text)
        if hasattr(tokenizer, "compile"):  # since tokenizers 1.0
            tokenizer.truncation = tokenizer.padding = None
            return tokenizer.compile()
        tokenizer.no_truncation()  # type: ignore[attr-defined, unused-ignore]
        tokenizer.no_padding()  # type: ignore[attr-defined, unused-ignore]
    except Exception as error:  # tokenizers raises nothing more exact
        raise damaged(path, error) from error
    return tokenizer


def _chat_template(checkpoint: Checkpoint) -> jinja2.Template:
    path = checkpoint.folder / "chat_template.jinja"
    source = checkpoint.json("tokenizer_config.json").get("chat_template")
    if path.is_file():
        source = read_text(path)
    elif isinstance(source, list):
        source = next((one["template"] for one in source if one["name"] == "default"), None)
    if not source:
        raise UsageError(
            f"{checkpoint.name} has no chat template. Choose a chat model, such as {EXAMPLE}."
        )
    # A template is a stranger's code. These settings and names are the ones that it expects.
    jinja = ImmutableSandboxedEnvironment(
        trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
    )
    jinja.filters["tojson"] = _to_json
    jinja.globals.update(raise_exception=_refuse, strftime_now=datetime.now().strftime)
    try:
        return jinja.from_string(source)
    except jinja2.TemplateError as error:
        raise UsageError(
            f"cannot read the chat template of {checkpoint.name}: {error}. Choose another model."
        ) from error


def _to_json(value: object, **options: Any) -> str:
    return json.dumps(value, **{"ensure_ascii": False, **options})


def _refuse(reason: str) -> NoReturn:
    raise jinja2.TemplateError(reason)
