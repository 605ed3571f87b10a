"""Numbers as they are written in a text."""

import re

NUMBER = re.compile(r"(?<![\d.])(?:(?<!\w)-)?\d+(?:,\d{3})*(?:\.\d+)?")


def number_in(text: str) -> float:
    return float(text.replace(",", "")) if "." in text else int(text.replace(",", "")[:300])
