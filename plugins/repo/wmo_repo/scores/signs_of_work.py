"""Name what a command printed that shows that it ran to its end.

Code that exits with 0 as it is imported passes every gate, and is very fast. The search refuses a
run that lacks a sign which all of the baseline's runs gave.
"""

import re

from wmo_core import Finished

_COLOUR = re.compile(r"\x1b\[[\d;]*m")
_NPM_BANNER = re.compile(r"^> .*", re.MULTILINE)
_WARNING = re.compile(r"^.*(warn|deprecat).*(\n[ \t]+.*)*", re.IGNORECASE | re.MULTILINE)
_REPORT = re.compile(r"\b(ok|pass(ed)?|success\w*)\b", re.IGNORECASE)
_COUNT_OF_TESTS = re.compile(
    r"\b[1-9]\d* (passed|passing)\b|^Ran [1-9]\d* tests?\b|^[#\u2139] pass [1-9]", re.MULTILINE
)


def of_a_timed_command(done: Finished) -> list[str]:
    """Its stderr does not count, since an honest change may end a warning or a log there."""
    return ["output from the benchmark"] if _has_output(done) else []


def of_a_gate(command: str, done: Finished) -> list[str]:
    """Some test runners report on stderr, and some print a heading before they import anything."""
    signs = []
    stdout, stderr = _COLOUR.sub("", done.stdout), _COLOUR.sub("", done.stderr)
    if _has_output(done) or _REPORT.search(_WARNING.sub("", stderr)):
        signs.append(f"output from the gate `{command}`")
    if _COUNT_OF_TESTS.search(f"{stdout}\n{stderr}"):
        signs.append(f"count of passed tests from the gate `{command}`")
    return signs


def _has_output(done: Finished) -> bool:
    return bool(_NPM_BANNER.sub("", done.stdout).strip())
