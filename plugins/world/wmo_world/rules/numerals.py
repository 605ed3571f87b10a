"""Numbers as they are written in a text."""

import re

NUMBER = re.compile(r"(?<![\d.])(?:(?<!\w)-)?\d+(?:,\d{3})*(?:\.\d+)?")
_MOST_DIGITS = 300


def number_in(text: str) -> float:
    """The value of a text that `NUMBER` matched, such as `1,200.50`."""
    plain = text.replace(",", "")
    return float(plain) if "." in plain else int(plain[:_MOST_DIGITS])
