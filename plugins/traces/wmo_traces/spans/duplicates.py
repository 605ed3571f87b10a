"""Drop the traces that a second instrumentation made by losing its context.

Such an instrumentation makes each model call a trace of its own, beside the agent's full trace.
"""

from collections import deque
from typing import NamedTuple

from wmo_traces.spans.session import SessionBuilder

_MOST_AT_ONCE = 256


class _FullSession(NamedTuple):
    end: int
    call_ids: set[str]


class DuplicateFilter:
    """Remembers the latest sessions. It must be shown them in the order in which they began."""

    def __init__(self) -> None:
        self._recent: deque[_FullSession] = deque(maxlen=_MOST_AT_ONCE)

    def is_duplicate(self, session: SessionBuilder) -> bool:
        """Whether this is a lone model span, during a fuller session that has all of its calls."""
        call_ids = session.call_ids()
        if not call_ids:
            return False
        if session.span_count != 1:
            self._recent.append(_FullSession(session.end, call_ids))
            return False
        return any(session.start < full.end and call_ids <= full.call_ids for full in self._recent)
