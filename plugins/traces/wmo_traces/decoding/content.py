"""The text of a message or of a tool's result."""

import re
from typing import Any

from wmo_core import ToolResult
from wmo_traces.decoding.calls import first
from wmo_traces.json_text import dumps

_ERROR = re.compile(r"Error(?![a-z])")
_TEXT = ("text", "input_text", "output_text", "refusal")
_THOUGHTS = ("thinking", "redacted_thinking", "reasoning", "redacted-reasoning")
_MEDIA = {
    **dict.fromkeys(("image", "image_url", "input_image", "computer_screenshot"), "image"),
    **dict.fromkeys(("audio", "input_audio"), "audio"),
    **dict.fromkeys(("file", "input_file", "document", "blob", "uri", "video"), "file"),
}
_PAYLOADS = {"data", "source", "image_url", "file_id", "file_data", "mimeType", "mime_type"}
_BLOCK_KEYS = {
    *("type", "text", "content", "json", "image", "audio", "detail", *_PAYLOADS),
    *("annotations", "citations", "cache_control", "_meta", "id", "index", "textSignature"),
}
_ENVELOPE = {"content", "isError", "is_error", "structuredContent", "_meta", "meta"}
_OUTPUT_TYPES = ("text", "json", "content", "error-text", "error-json")


def block_text(block: Any) -> str | None:
    """What a content block says, or None if it is no such block. Thoughts and media are dropped."""
    if not isinstance(block, dict):
        return None
    kind = block.get("type")
    if kind in _THOUGHTS or block.get("thought") is True:
        return ""
    if kind in _TEXT or (kind is None and block.keys() <= {"text", "thoughtSignature"}):
        text = first(block, ("text", "content", "refusal"))
        text = text.get("value") if isinstance(text, dict) else text
        return text if isinstance(text, str) else None
    if isinstance(kind, str) and kind in _MEDIA and block.keys() & {kind, *_PAYLOADS}:
        return f"[{_MEDIA[kind]}]"
    if block.keys() == {"json"}:
        return dumps(block["json"])
    return None


def _bare_text(block: Any) -> str | None:
    """The same, but a tool's own record may look like a block, and must keep its other fields."""
    if not isinstance(block, dict) or isinstance(block.get("source"), str):
        return None
    bare = all(key in _BLOCK_KEYS or value is None for key, value in block.items())
    return block_text(block) if bare else None


def text_of(content: Any) -> str:
    """Content blocks as their text, and a tool's own data as JSON."""
    if content is None or isinstance(content, str):
        return content or ""
    if isinstance(content, list):
        texts = [_bare_text(block) for block in content]
        if any(text is not None for text in texts):
            pairs = zip(content, texts, strict=True)
            return "\n".join(filter(None, (text_of(b) if t is None else t for b, t in pairs)))
    elif isinstance(content, dict) and "type" in content and (text := _bare_text(content)):
        return text
    return dumps(content)


def make_result(
    output: Any, id: Any, *, name: Any = "", is_error: bool | None = None, parsed: Any = None
) -> ToolResult:
    """Where the log has no error flag, a result that begins with `Error` is an error."""
    fields = output if parsed is None else parsed
    if isinstance(fields, dict):
        blocks = fields.get("content")
        if fields.keys() <= _ENVELOPE and isinstance(blocks, list) and any(map(block_text, blocks)):
            output, flag = blocks, first(fields, ("isError", "is_error"))  # MCP
            is_error = is_error or (is_error if flag is None else bool(flag))
        elif fields.keys() == {"type", "value"} and fields["type"] in _OUTPUT_TYPES:
            output = fields["value"]  # Vercel AI SDK
            is_error = True if fields["type"].startswith("error") else is_error
        elif str(fields.get("type")).endswith("_tool_result_error"):
            is_error = True  # a tool that Anthropic ran
    text = text_of(output)
    return ToolResult(
        content=text,
        tool_calls=[],
        tool_call_id=None if id in (None, "") else str(id),
        name=name if isinstance(name, str) else "",
        is_error=bool(_ERROR.match(text)) if is_error is None else is_error,
    )
