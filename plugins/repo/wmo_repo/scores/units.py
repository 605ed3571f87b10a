"""The units of time, as benchmarks spell them."""

import re

_SPELLINGS = {
    "ns|nsecs?|nanoseconds?": 1e-9,
    "[uµμ]s|[uµμ]secs?|microseconds?": 1e-6,
    "ms|msecs?|millis|milliseconds?": 1e-3,
    "s|secs?|seconds?": 1.0,
}
TIME_UNIT = rf"(?:{'|'.join(_SPELLINGS)})\b"


def seconds_in(unit: str) -> float | None:
    """0.001 for "ms", "CPU ms", "ms/op" or "ms per call". None if the unit is no duration."""
    for spellings, seconds in _SPELLINGS.items():
        if re.fullmatch(rf"((cpu|wall)[ -])?({spellings})( ?/.*| per .*)?", unit, re.IGNORECASE):
            return seconds
    return None
