"""`wmo show`."""

from argparse import ArgumentParser, Namespace
from collections import Counter, defaultdict

from wmo_core import Context, Report, Session, WorldInfo
from wmo_world.commands.describing import agents_text, headline, labels_of, tools_text
from wmo_world.commands.evaluate import summary
from wmo_world.learned import learned_by_rung
from wmo_world.sampling import sample
from wmo_world.store import builtin_store
from wmo_world.world import LadderWorld

_SHOWN_GAPS = 5


class ShowCommand:
    def __init__(self, context: Context) -> None:
        self._context = context

    def configure(self, parser: ArgumentParser) -> None:
        parser.add_argument("world", nargs="?", help="the world, if there are several")
        parser.add_argument("--name", help="the same")

    def run(self, args: Namespace) -> Report:
        world = builtin_store(self._context).open(args.name or args.world, model=False)
        info = world.info
        gaps = _gaps(world)
        learned = learned_by_rung(world)
        labels, labels_text = labels_of(self._context, world)
        parts = [
            _opening(info),
            labels_text,
            tools_text(info),
            agents_text(info),
            *(_section(f"The {name} rung:", lines) for name, lines in learned.items()),
            _gaps_text(info, gaps),
        ]
        data = info.model_dump(mode="json") | {"learned": learned, "gaps": gaps, **labels}
        return Report(data, "\n\n".join(filter(None, parts)))


def _gaps(world: LadderWorld) -> dict[str, float]:
    """By tool, the share of all calls that only one task made and that no rule answers.

    That is Good and Turing's estimate of how often a new task's call will be unknown.
    """
    episodes = sample(world)
    tasks_making: dict[bytes, set[str]] = defaultdict(set)
    for episode in episodes:
        for call in episode.calls:
            tasks_making[call.key].add(episode.group)
    gaps: Counter[str] = Counter()
    for episode in episodes:
        session = Session(id="")
        for call in episode.calls:
            if len(tasks_making[call.key]) == 1 and not world.has_rule(call.action, session):
                gaps[call.tool] += 1
            session.history.append(call.step)
    steps = sum(len(episode.calls) for episode in episodes)
    return {tool: round(count / steps, 4) for tool, count in gaps.most_common()}


def _opening(info: WorldInfo) -> str:
    measured = summary(info.fidelity) if info.fidelity else "Measure it: wmo eval"
    if other := info.other_fidelity:
        measured += f"\nWith {other.model or 'no model'} instead: {summary(other)}"
    return f"The world {headline(info)} Its model: {info.model or 'none'}.\n{measured}"


def _gaps_text(info: WorldInfo, gaps: dict[str, float]) -> str:
    lines = [f"{tool}: {share:.1%} of all calls" for tool, share in gaps.items()][:_SHOWN_GAPS]
    lines += [f"{tool.name}: never called" for tool in info.tools if tool.name not in info.calls]
    if not lines:
        return ""
    return _section("More traces would help most where calls were seen in one task only:", lines)


def _section(title: str, lines: list[str]) -> str:
    return "\n  ".join([title, *lines])
