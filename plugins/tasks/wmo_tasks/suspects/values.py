"""Tell ids from a call's other arguments by their look, since their names mean nothing here."""

import re
from collections.abc import Iterator
from typing import Any

_ID = re.compile(r"#?(?=[\w-]{0,63}[0-9])[\w-]{3,64}|[\w.+-]{1,64}@[\w.-]{3,64}", re.ASCII)
_DATE = re.compile(r"\d{4}-\d\d(-\d\d.*)?|\d\d?-\d\d?-\d{2,4}")


def is_id(value: object) -> bool:
    """One word with a digit in it, or an email address. A date, a path or a command is none."""
    return isinstance(value, str) and bool(_ID.fullmatch(value)) and not _DATE.fullmatch(value)


def leaves(value: Any) -> Iterator[Any]:
    """The plain values in nested lists and objects, in order."""
    waiting = [value]
    while waiting:
        item = waiting.pop()
        if isinstance(item, dict):
            waiting += reversed(item.values())
        elif isinstance(item, list):
            waiting += reversed(item)
        else:
            yield item
