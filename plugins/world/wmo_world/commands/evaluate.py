"""`wmo eval`."""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterable, Iterator
from functools import partial

from wmo_core import (
    Agreement,
    Context,
    Fidelity,
    Ingest,
    Judge,
    Report,
    Tally,
    Tasks,
    Trace,
    UsageError,
    table,
)
from wmo_world import folders
from wmo_world.calls import ASSUMED
from wmo_world.evaluation import agreement, fidelity
from wmo_world.holding_out import held_out, request_of, tasks_among
from wmo_world.model.examples import call_text, clipped
from wmo_world.sampling import group_of
from wmo_world.store import own_store
from wmo_world.world import LadderWorld


class EvalCommand:
    def __init__(self, context: Context) -> None:
        self._context = context

    def configure(self, parser: ArgumentParser) -> None:
        add = parser.add_argument
        add("files", nargs="*", metavar="HELD_OUT", help="traces that the world was not built from")
        add("--name", help="the world, if there are several")
        add("--model", metavar="SPEC", help="in place of the model that it was built with")
        add("--no-model", action="store_true", help="call no model")
        self._context.service(Ingest).configure(parser)

    def run(self, args: Namespace) -> Report:
        context, store = self._context, own_store(self._context)
        saved = store.open(args.name, model=False if args.no_model else args.model)
        if args.files:
            world = saved
            reading = context.service(Ingest).read(args.files, flags=args)
            asked = saved.holding(reading)
            context.say(reading.summary)
            what = ", ".join(args.files) + _already_asked(saved, asked)
        else:
            tasks = _hidden_tasks(saved)
            hidden = set().union(*tasks)
            world = store.trial(saved, _part(saved.traces(), hidden, keep=False))
            asked = saved.holding(_part(saved.traces(), hidden, keep=True))
            what = f"the traces of {len(tasks):,} of its requests, which a trial build never saw"
        found = fidelity(world, asked.traces(messages=False), partial(context.say, passing=True))
        if not found.steps:
            raise UsageError("the held-out traces have no steps. Give traces with tool calls.")
        found.held_out, found.agreement = what, self._agreement(world, asked)
        folders.save_fidelity(saved.build, found)
        return Report(found.model_dump(mode="json"), _text(found))

    def _agreement(self, world: LadderWorld, asked: LadderWorld) -> Agreement | None:
        if all(trace.reward is None for trace in asked.traces(messages=False)):
            return None
        try:
            tasks, judge = self._context.service(Tasks), self._context.create(Judge, "tool-calls")
        except UsageError as error:
            self._context.log.warning(f"left out the agreement with real rewards: {error}")
            return None
        found = agreement(world, tasks.rewarded(asked), judge)
        return found if found.episodes else None


def summary(found: Fidelity) -> str:
    text = (
        f"Answered {found.answered:,} of {found.steps:,} held-out steps "
        f"({_share(found.answered, found.steps)}), and {found.exact:,} of those exactly "
        f"({_share(found.exact, found.answered)})."
    )
    if found.assumed:
        text += (
            f" Assumed {found.assumed:,} more ({_share(found.assumed, found.steps)}), of which "
            f"{found.assumed_right:,} were right but for the fields that they named as guessed."
        )
    return text


def _already_asked(world: LadderWorld, asked: LadderWorld) -> str:
    known = {request_of(trace) for trace in world.traces()} - {""}
    repeats = sum(request_of(trace) in known for trace in asked.traces())
    if not repeats:
        return ""
    return f", of whose traces {repeats:,} repeat a request that the world was built from"


def _hidden_tasks(world: LadderWorld) -> list[set[str]]:
    tasks = tasks_among(world.traces())
    if len(tasks) < 2:
        raise UsageError(
            f'the world "{world.name}" has too few traces of different requests to hold any out. '
            "Name some: wmo eval HELD_OUT"
        )
    return held_out(tasks)


def _part(traces: Iterable[Trace], sources: set[str], *, keep: bool) -> Iterator[Trace]:
    return (trace for trace in traces if (group_of(trace) in sources) == keep)


def _text(found: Fidelity) -> str:
    rungs = [(name, t.answered, t.exact) for name, t in found.by_rung.items() if name != ASSUMED]
    by_use = sorted(found.by_tool.items(), key=lambda pair: -pair[1].steps)
    parts = [f"{summary(found)}\nHeld out: {found.held_out}."]
    if rungs:
        parts.append(table([("rung", "answered", "exact"), *rungs]))
    heading = "tool", "steps", "answered", "exact", "assumed"
    parts.append(table([heading, *(_row(*pair) for pair in by_use)]))
    if real := found.agreement:
        known = real.episodes - real.unknown
        parts.append(
            f"Played and judged in the world, {real.agreed:,} of {real.episodes:,} episodes agree "
            f"with the real reward. {real.unknown:,} hit unknown; of the other {known:,}, "
            f"{real.agreed_without_unknown:,} agree."
        )
    if found.misses:
        lines = ["The worst misses:"]
        for miss in found.misses[:5]:
            start = _first_difference(miss.expected, miss.got)
            lines += [
                f"  {miss.trace_id}: {_line(call_text(miss.action))}",
                f"    real: {_line(miss.expected[start:])}",
                f"    {miss.source}: {_line(miss.got[start:])}",
            ]
        parts.append("\n".join(lines))
    return "\n\n".join(parts)


def _row(name: str, tally: Tally) -> tuple[object, ...]:
    return name, tally.steps, tally.answered, tally.exact, tally.assumed


def _share(part: int, whole: int) -> str:
    """Rounded down, so that 100% means all."""
    return f"{part * 1000 // whole / 10:g}%" if whole else "none"


def _line(text: str) -> str:
    return clipped(" ".join(text.split()), 100)


def _first_difference(one: str, other: str) -> int:
    """A little before the place where two long texts part."""
    parting = next((n for n, (a, b) in enumerate(zip(one, other, strict=False)) if a != b), 0)
    return parting - 30 if parting > 60 else 0
