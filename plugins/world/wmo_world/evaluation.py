"""How right a world is on traces that it never saw."""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from wmo_core import (
    Agreement,
    Episode,
    Fidelity,
    Judge,
    Miss,
    Observation,
    SavedWorld,
    Session,
    Tally,
    Task,
    TaskAware,
    Trace,
    Verdict,
)
from wmo_world.assumed.answer import IDS_AND_TIMES
from wmo_world.calls import ASSUMED, UNKNOWN, is_failure
from wmo_world.starts import origin_of
from wmo_world.volatile import masked

_ID = re.compile(r"(?=[\w-]*\d)[A-Za-z][\w-]{3,}")
_MISSES = 10
_SHOWN_CHARS = 2000


def fidelity(world: SavedWorld, traces: Iterable[Trace], say: Callable[[str], None]) -> Fidelity:
    """Ask for each step after the real steps before it, so that one miss causes no more."""
    found = Fidelity()
    sources: Counter[str] = Counter()
    misses: list[tuple[float, Miss]] = []
    for trace in traces:
        session = Session(id=trace.trace_id, task=trace.task, start=_shared_origin(trace))
        for step in trace.steps:
            real = step.observation
            if not real.metadata.get("cut"):  # a result that was cut short can confirm nothing
                given = world.answer(step.action, session)
                source, exact = given.metadata["source"], given.matches(real)
                sources[source] += 1
                tallies = [
                    found,
                    found.by_tool.setdefault(step.action.name or "(message)", Tally()),
                ]
                if source != UNKNOWN:
                    tallies.append(found.by_rung.setdefault(source, Tally()))
                for tally in tallies:
                    tally.steps += 1
                    if source == ASSUMED:
                        tally.assumed += 1
                        tally.assumed_right += _right_but_for_guesses(given, real)
                    elif source != UNKNOWN:
                        tally.answered += 1
                        tally.exact += exact
                if source not in (UNKNOWN, ASSUMED) and not exact:
                    texts = {
                        "expected": real.content[:_SHOWN_CHARS],
                        "got": given.content[:_SHOWN_CHARS],
                    }
                    miss = Miss(trace_id=trace.trace_id, action=step.action, source=source, **texts)
                    misses.append((likeness(given, real), miss))
                    misses = sorted(misses, key=lambda pair: pair[0])[:_MISSES]
            session.history.append(step)
        say(f"Checked {found.steps:,} steps")
    found.by_source, found.misses = dict(sources), [miss for _, miss in misses]
    return found


def agreement(
    world: SavedWorld, cases: Iterable[tuple[Trace, Task, bool]], judge: Judge
) -> Agreement:
    """Play each trace's calls on the world's own answers, and judge what came of them."""
    found = Agreement()
    for trace, task, succeeded in cases:
        env = world.env()
        if isinstance(env, TaskAware):
            env.set_task(task.model_copy(update={"start": _shared_origin(trace)}))
        env.reset(trace.task)
        steps = [s.model_copy(update={"observation": env.step(s.action)}) for s in trace.steps]
        said = [m.content for m in trace.messages if m.role == "assistant" and m.content]
        messages = [message for message in trace.messages if message.role != "tool"]
        episode = Episode(messages=messages, steps=steps, answer=said[-1] if said else "")
        if (score := Verdict.of(judge, task, episode).score) is not None:
            agreed = (score == 1) == succeeded
            found.episodes += 1
            found.agreed += agreed
            found.unknown += episode.unknown_steps > 0
            found.agreed_without_unknown += agreed and not episode.unknown_steps
    return found


def _shared_origin(trace: Trace) -> str | None:
    """A held-out trace may start as other trials did, but never from a copy of itself."""
    origin = origin_of(trace)
    return None if origin.startswith("trace ") else origin


def _right_but_for_guesses(given: Observation, real: Observation) -> bool:
    """Whether it differs only in its times, its random ids and the fields that it named.

    To have named the whole answer excuses nothing.
    """
    guessed = {part for name in given.metadata.get("guessed", []) for part in name.split(".")[-1:]}
    ours, theirs = (
        masked(json.dumps(_less(side.value, guessed), sort_keys=True)) for side in (given, real)
    )
    if IDS_AND_TIMES in guessed:
        ours, theirs = (_ID.sub("#", text) for text in (ours, theirs))
    return is_failure(given) == is_failure(real) and (ours == theirs or given.matches(real))


def _less(value: Any, fields: set[str]) -> Any:
    if isinstance(value, dict):
        return {key: _less(item, fields) for key, item in value.items() if key not in fields}
    if isinstance(value, list):
        return [_less(item, fields) for item in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value


def likeness(one: Observation, other: Observation) -> float:
    """1 if exact, else less: the share of JSON fields, or of words, that the two have in common."""
    if one.matches(other):
        return 1.0
    ours, theirs = (Counter(_pieces(side.value, "")) for side in (one, other))
    return min(0.99, 2 * (ours & theirs).total() / max(1, ours.total() + theirs.total()))


def _pieces(value: Any, path: str) -> Iterator[tuple[str, object]]:
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _pieces(item, f"{path}.{key}")
    elif isinstance(value, list):
        for item in value:
            yield from _pieces(item, path)
    elif isinstance(value, str) and not path:
        yield from (("", word) for word in value.split())
    else:
        yield path, value
