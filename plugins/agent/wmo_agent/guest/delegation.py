"""Tell a function that may run from one that does work of its own, which the world must answer.

Its source is read, and nothing of it is run. Whatever is not known to be harmless counts as an
effect, so a doubt never lets a real tool run.
"""

from collections.abc import Callable
from typing import Any, Literal

from .effects import Findings
from .known_code import module_of


def classify(
    function: Callable[..., Any] | None, is_agent: Callable[[object], bool]
) -> Literal["tool", "delegates", "mixed"]:
    """It "delegates" if it runs an agent or hands over to one, and is "mixed" if it does more."""
    findings = _read(function, is_agent)
    if not findings.has_agent:
        return "tool"
    return "mixed" if findings.has_effect else "delegates"


def has_no_effect(function: Callable[..., Any], is_agent: Callable[[object], bool]) -> bool:
    """Whether it only checks, formats or builds a value, or raises. It runs no agent either."""
    findings = _read(function, is_agent)
    return not findings.has_effect and not findings.has_agent


def _read(function: Callable[..., Any] | None, is_agent: Callable[[object], bool]) -> Findings:
    findings = Findings(is_agent, module_of(function).partition(".")[0])
    try:
        findings.read(function)
    except Exception:  # the user's objects may fail when they are merely looked at
        findings.has_effect = True
    return findings
