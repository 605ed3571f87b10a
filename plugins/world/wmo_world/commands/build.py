"""`wmo build`."""

from argparse import ArgumentParser, Namespace

from wmo_core import Context, Ingest, Report, Worlds, table


class BuildCommand:
    def __init__(self, context: Context) -> None:
        self._context = context

    def configure(self, parser: ArgumentParser) -> None:
        add = parser.add_argument
        add("--file", nargs="+", action="extend", required=True, help="files of traces")
        add("--name", default="default", help="the world's name (default)")
        add("--source", help="the reader to use, in place of detection")
        add("--add", action="store_true", help="keep the traces that the world already has")
        add("--model", metavar="SPEC", help="a model for the calls that the traces cannot answer")

    def run(self, args: Namespace) -> Report:
        reading = self._context.service(Ingest).read(args.file, source=args.source)
        worlds = self._context.service(Worlds)
        info = worlds.build(args.name, reading, model=args.model, add=args.add)
        rows = [
            (tool.name, tool.effect, f"{info.calls.get(tool.name, 0):,}") for tool in info.tools
        ]
        counts = f"{info.traces:,} traces, {info.steps:,} steps, {len(info.tools)} tools"
        lines = [f"Built the world {info.name}: {counts}."]
        if rows:
            lines += ["", table([("tool", "effect", "calls"), *rows])]
        data = {"name": info.name, "traces": info.traces, "steps": info.steps}
        return Report(
            data | {"tools": len(info.tools), "skipped": reading.skipped}, "\n".join(lines)
        )
