"""Join new traces to a world's own, where a conversation may have gone on since."""

import hashlib
import json
import pickle
from collections.abc import Iterable, Iterator
from tempfile import TemporaryFile

from wmo_core import Trace


def without_beginnings(
    known: Iterable[Trace], traces: Iterable[Trace]
) -> Iterator[tuple[Trace, bool]]:
    """Each known trace and then each new one, and whether it is new.

    A trace with no reward is left out if the other side has one of its id that goes on from it.
    """
    with TemporaryFile() as waiting:  # the new ones must be seen first, and may not fit in memory
        count = 0
        begun_in_new: set[bytes] = set()
        for trace in traces:
            count += 1
            pickle.dump(trace, waiting)
            begun_in_new.update(_stages(trace)[:-1])

        begun_in_known: set[bytes] = set()
        for trace in known:
            *beginnings, whole = _stages(trace)
            if trace.reward is not None or whole not in begun_in_new:
                begun_in_known.update(beginnings)
                yield trace, False

        waiting.seek(0)
        for _ in range(count):
            trace = pickle.load(waiting)
            if trace.reward is not None or _stages(trace)[-1] not in begun_in_known:
                yield trace, True


def _stages(trace: Trace) -> list[bytes]:
    """A hash of the trace's id and its conversation, after each message."""
    said = hashlib.blake2b(json.dumps(trace.trace_id).encode(), digest_size=8)
    stages = []
    for message in trace.messages:
        calls = [(call.name, call.arguments) for call in message.tool_calls]
        said.update(json.dumps([message.role, message.content, calls], default=str).encode())
        stages.append(said.digest())
    return stages or [said.digest()]
