"""Run a model's program where it can harm nothing: another process, with no files or network."""

import json
import weakref
from collections.abc import Sequence
from typing import Any

from pydantic_monty import Monty, MontyError, ResourceLimits

from wmo_core import Action, Observation, Step, describe

_HISTORY = 50
_FAILED = "(failed)"
_BEFORE = f"def failure(message):\n    return ({_FAILED!r}, message)\n"
_AFTER = "simulate(arguments, history)"


class ProgramError(Exception):
    """The program crashed, ran out of time or memory, or returned nonsense."""


class Interpreter:
    def __init__(self, seconds: float) -> None:
        self._limits: ResourceLimits = {
            "max_feed_duration_secs": seconds,
            "max_total_sleep_secs": 0,
            "max_memory": 64_000_000,
        }
        self._pool = Monty(request_timeout=seconds + 30).__enter__()
        self.close = weakref.finalize(self, self._pool.__exit__, None, None, None)

    def run(self, code: str, action: Action, history: Sequence[Step]) -> Observation | None:
        """None if the program declines to answer."""
        inputs = {"arguments": action.arguments, "history": [*map(plain, history[-_HISTORY:])]}
        try:
            with self._pool.checkout(limits=self._limits) as session:
                source = "\n".join([_BEFORE, code, _AFTER])
                value = session.feed_run(source, inputs=inputs, print_callback=lambda *_: None)
            if value is None:
                return None
            failed = isinstance(value, tuple) and value[:1] == (_FAILED,)
            value = value[1] if failed else value
            text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        except (MontyError, TypeError, ValueError, LookupError) as error:
            raise ProgramError(describe(error)[:300]) from error
        return Observation(content=text, is_error=failed)


def plain(step: Step) -> dict[str, Any]:
    """A step as a program sees it."""
    return {
        "tool": step.action.name,
        "arguments": step.action.arguments,
        "result": step.observation.value,
        "is_error": step.observation.is_error,
    }
