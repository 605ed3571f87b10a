"""`wmo build`."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Iterable

from wmo_core import Context, Ingest, Report, Trace, UsageError, WorldInfo, Worlds, positive
from wmo_world.commands.describing import agents_text, headline, labels_of, tools_text
from wmo_world.store import own_store


class BuildCommand:
    def __init__(self, context: Context) -> None:
        self._context = context

    def configure(self, parser: ArgumentParser) -> None:
        add = parser.add_argument
        add("--file", nargs="+", action="extend", help="trace files or folders")
        add("--name", default="default", help="the world's name (default)")
        add("--add", action="store_true", help="keep the traces that the world already has")
        add("--model", metavar="SPEC", help="a model for the calls that the traces cannot answer")
        add("--agent", type=positive(int), metavar="NUMBER", help="which of several is default")
        add(
            "--variable",
            type=_renaming,
            action="append",
            default=[],
            metavar="OLD=NEW",
            help="rename a variable of the prompt (repeatable)",
        )
        self._context.service(Ingest).configure(parser)

    def run(self, args: Namespace) -> Report:
        context = self._context
        if not args.file and not args.add:
            raise UsageError("name the traces to build from: --file FILE")
        reading = context.service(Ingest).read(args.file, flags=args) if args.file else None
        info = self._build(reading if reading is not None else (), args)
        world = context.service(Worlds).open(info.folder, model=False)
        labels, labels_text = labels_of(context, world)

        opening = [
            reading.summary if reading is not None else "",
            f"Built the world {headline(info)}",
            labels_text,
        ]
        parts = ["\n".join(filter(None, opening)), tools_text(info), agents_text(info)]
        data = {
            "name": info.name,
            **(reading.counts if reading is not None else {}),
            "traces": info.traces,
            "steps": info.steps,
            "tools": len(info.tools),
            "agents": len(info.agents),
            "variables": list(info.recorded_agent.variables),
            **labels,
        }
        return Report(data, "\n\n".join(filter(None, parts)))

    def _build(self, traces: Iterable[Trace], args: Namespace) -> WorldInfo:
        if not (args.agent or args.variable):
            worlds = self._context.service(Worlds)
            return worlds.build(args.name, traces, model=args.model, add=args.add)
        return own_store(self._context).build(
            args.name,
            traces,
            model=args.model,
            add=args.add,
            agent=args.agent,
            variables=dict(args.variable),
        )


def _renaming(text: str) -> tuple[str, str]:
    old, _, new = (part.strip("{} ") for part in text.partition("="))
    if not old or not new:
        raise ArgumentTypeError(f'"{text}" is not OLD=NEW, such as name=customer')
    return old, new
