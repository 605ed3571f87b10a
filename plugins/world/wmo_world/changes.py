"""The evidence about state: a call that was made twice, and what happened in between."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from wmo_world.calls import Call
from wmo_world.sampling import Episode


@dataclass(frozen=True)
class Repeat:
    before: Call
    after: Call
    between: Sequence[Call]

    @property
    def changed(self) -> bool:
        return not self.before.observation.matches(self.after.observation)


def repeats(episodes: Sequence[Episode], may_write: Callable[[Call], bool]) -> Iterator[Repeat]:
    """Each call beside its last twin in the episode, or else its twin in an untouched world.

    A call whose result differs between untouched worlds, as a clock's does, proves nothing.
    """
    pristine: dict[bytes, Call] = {}
    erratic: set[bytes] = set()
    agreed: Counter[tuple[str, bool]] = Counter()
    for _, episode in episodes:
        for call in episode:
            if call.whole and (twin := pristine.setdefault(call.key, call)) is not call:
                agreed[call.tool, agrees := twin.observation.matches(call.observation)] += 1
                erratic.update(() if agrees else [call.key])
            if may_write(call):
                break
    clocks = {tool for tool, _ in agreed if agreed[tool, False] > agreed[tool, True]}
    for _, episode in episodes:
        writes: list[Call] = []
        last: dict[bytes, tuple[Call, int]] = {}
        for call in episode:
            if call.whole and call.key not in erratic and call.tool not in clocks:
                before, start = last.get(call.key, (pristine.get(call.key, call), 0))
                if before is not call:
                    yield Repeat(before, call, writes[start:])
                last[call.key] = call, len(writes)
            if may_write(call):
                writes.append(call)
