"""A second instrumentation may lose the context, and make each model call a trace of its own."""

from collections import deque

from wmo_traces.spans.tree.session import Session

_MOST_AT_ONCE = 256


class Echoes:
    """It must be shown the sessions in the order in which they began."""

    def __init__(self) -> None:
        self._recent: deque[tuple[int, set[str]]] = deque(maxlen=_MOST_AT_ONCE)

    def repeats(self, session: Session) -> bool:
        """Whether this is a lone model span, within a fuller trace that has all of its calls."""
        ids = session.call_ids()
        if ids and session.working_spans == 1:
            return any(session.start < end and ids <= known for end, known in self._recent)
        if ids:
            self._recent.append((session.end, ids))
        return False
