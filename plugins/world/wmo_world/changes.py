"""The evidence about state: a call that was made twice, and what happened in between."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

from wmo_world.calls import Call
from wmo_world.sampling import TraceCalls
from wmo_world.volatile import masked


@dataclass(frozen=True)
class Repeat:
    before: Call
    after: Call
    between: Sequence[Call]

    @property
    def changed(self) -> bool:
        return not self.before.observation.matches(self.after.observation)


@dataclass
class Untouched:
    """What calls returned before any write.

    A call is `erratic` if it changed with nothing in between, or only in its times and random
    ids, and a tool whose calls mostly do is a `clock`. A tool is `drifting` if its results differ
    between episodes in any other way.
    """

    first: dict[bytes, Call] = field(default_factory=dict)
    erratic: set[bytes] = field(default_factory=set)
    clocks: set[str] = field(default_factory=set)
    drifting: set[str] = field(default_factory=set)


def untouched(episodes: Sequence[TraceCalls], may_write: Callable[[Call], bool]) -> Untouched:
    found = Untouched()
    agreed: Counter[str] = Counter()
    ticked: Counter[str] = Counter()
    for _, episode in episodes:
        own: dict[bytes, Call] = {}
        for call in _up_to_the_first_write(episode, may_write):
            twin = own.get(call.key) or found.first.setdefault(call.key, call)
            if twin.observation.matches(call.observation):
                agreed[call.tool] += twin is not call
            elif call.key in own or masked(twin.result) == masked(call.result):
                ticked[call.tool] += 1
                found.erratic.add(call.key)
            else:
                found.drifting.add(call.tool)
            own[call.key] = call
    found.clocks = {tool for tool in ticked if ticked[tool] > agreed[tool]}
    return found


def repeats(episodes: Sequence[TraceCalls], may_write: Callable[[Call], bool]) -> Iterator[Repeat]:
    """Each call beside its last twin in the episode, or else its twin in an untouched world.

    A clock proves nothing, and a drifting tool is compared only within an episode.
    """
    start = untouched(episodes, may_write)
    for _, episode in episodes:
        writes: list[Call] = []
        last: dict[bytes, tuple[Call, int]] = {}
        for call in episode:
            if call.is_reliable and call.key not in start.erratic and call.tool not in start.clocks:
                elsewhere = call if call.tool in start.drifting else start.first.get(call.key, call)
                before, since = last.get(call.key, (elsewhere, 0))
                if before is not call:
                    yield Repeat(before, call, writes[since:])
                last[call.key] = call, len(writes)
            if may_write(call):
                writes.append(call)


def _up_to_the_first_write(
    episode: Sequence[Call], may_write: Callable[[Call], bool]
) -> Iterator[Call]:
    for call in episode:
        if call.is_reliable:
            yield call
        if may_write(call):
            return
