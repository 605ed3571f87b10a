"""`wmo build`."""

from argparse import ArgumentParser, Namespace

from wmo_core import Context, Ingest, Report, WorldInfo, Worlds, table


class BuildCommand:
    def __init__(self, context: Context) -> None:
        self._context = context

    def configure(self, parser: ArgumentParser) -> None:
        add = parser.add_argument
        add("--file", nargs="+", action="extend", required=True, help="trace files or folders")
        add("--name", default="default", help="the world's name (default)")
        add("--add", action="store_true", help="keep the traces that the world already has")
        add("--model", metavar="SPEC", help="a model for the calls that the traces cannot answer")
        self._context.service(Ingest).configure(parser)

    def run(self, args: Namespace) -> Report:
        reading = self._context.service(Ingest).read(args.file, flags=args)
        worlds = self._context.service(Worlds)
        info = worlds.build(args.name, reading, model=args.model, add=args.add)
        parts = [f"{reading.summary}\nBuilt the world {headline(info)}"]
        if rows := [(t.name, t.effect, f"{info.calls.get(t.name, 0):,}") for t in info.tools]:
            parts.append(table([("tool", "effect", "calls"), *rows]))
        counts = {"traces": info.traces, "steps": info.steps, "tools": len(info.tools)}
        return Report({"name": info.name, **reading.counts, **counts}, "\n\n".join(parts))


def headline(info: WorldInfo) -> str:
    return f"{info.name}: {info.traces:,} traces, {info.steps:,} steps, {len(info.tools)} tools."
