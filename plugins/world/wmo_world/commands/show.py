"""`wmo show`."""

from argparse import ArgumentParser, Namespace
from collections import Counter

from wmo_core import Context, Report, Session
from wmo_world.commands.describing import agents_text, headline, labels_of, tools_text
from wmo_world.commands.evaluate import summary
from wmo_world.sampling import sample
from wmo_world.store import own_store
from wmo_world.world import LadderWorld


class ShowCommand:
    def __init__(self, context: Context) -> None:
        self._context = context

    def configure(self, parser: ArgumentParser) -> None:
        parser.add_argument("world", nargs="?", help="the world, if there are several")
        parser.add_argument("--name", help="the same")

    def run(self, args: Namespace) -> Report:
        world = own_store(self._context).open(args.name or args.world, model=False)
        info, gaps = world.info, _gaps(world)
        learned: dict[str, list[str]] = {
            name: lines
            for name, rung in world.rungs.items()
            if (lines := getattr(rung, "describe", list[str])())
        }
        parts = [f"The world {headline(info)} Its model: {info.model or 'none'}."]
        parts[0] += f"\n{summary(info.fidelity)}" if info.fidelity else "\nMeasure it: wmo eval"
        labels, labels_text = labels_of(self._context, world)
        parts += filter(None, [labels_text, tools_text(info), agents_text(info)])
        parts += ["\n  ".join([f"The {name} rung:", *lines]) for name, lines in learned.items()]
        lines = [f"{tool}: {share:.1%} of all calls" for tool, share in gaps.items()][:5]
        lines += [f"{t.name}: never called" for t in info.tools if t.name not in info.calls]
        if lines:
            title = "More traces would help most where calls were seen in one task only:"
            parts.append("\n  ".join([title, *lines]))
        data = info.model_dump(mode="json") | {"learned": learned, "gaps": gaps, **labels}
        return Report(data, "\n\n".join(parts))


def _gaps(world: LadderWorld) -> dict[str, float]:
    """By tool, the share of all calls that only one task made and that no rule answers.

    That is Good and Turing's estimate of how often a new task's call will be unknown.
    """
    episodes = sample(world)
    tasks = Counter(key for _, key in {(group, c.key) for group, calls in episodes for c in calls})
    lonely: Counter[str] = Counter()
    for _, calls in episodes:
        session = Session(id="")
        for call in calls:
            if tasks[call.key] == 1 and not world.has_rule(call.action, session):
                lonely[call.tool] += 1
            session.history.append(call.step)
    steps = sum(len(calls) for _, calls in episodes)
    return {tool: round(count / steps, 4) for tool, count in lonely.most_common()}
