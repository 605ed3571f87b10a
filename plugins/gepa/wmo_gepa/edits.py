"""A reply that gives exact edits, in place of a whole new text."""

import re

from wmo_core import CandidateError, apply_edit

_EDIT = re.compile(
    r"^<{7} SEARCH[ \t]*\n(.*?)^={7}[ \t]*\n(.*?)^>{7} REPLACE[ \t]*$", re.DOTALL | re.MULTILINE
)
_START = re.compile(r"^<{7} SEARCH[ \t]*$", re.MULTILINE)


def has_edits(reply: str) -> bool:
    return bool(_START.search(reply.replace("\r\n", "\n")))


def edited(path: str, text: str, reply: str) -> str:
    """A file's text after the reply's edits, each of which must match it exactly once."""
    reply = reply.replace("\r\n", "\n")
    edits = _EDIT.findall(reply)
    if len(edits) != len(_START.findall(reply)):
        raise CandidateError(f"one of the model's edits of {path} is not complete")
    for old, new in edits:
        if new and not _has_line_end(text, old):
            old, new = old.removesuffix("\n"), new.removesuffix("\n")
        try:
            text = apply_edit(text, old, new, where=path, keep_crlf=True)
        except ValueError as error:
            raise CandidateError(str(error)) from error
    return text


def _has_line_end(text: str, old: str) -> bool:
    """A file's last line may have none, and a model may quote only the start of a line."""
    return old in text.replace("\r\n", "\n")
