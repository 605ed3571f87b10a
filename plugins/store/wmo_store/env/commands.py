"""`wmo env load`, `show` and `clear`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from wmo_core import Context, Report, UsageError, Variables, table
from wmo_store.env.sources import Source, save_sources, saved_sources

_MASK = "********"


class Show:
    def __init__(self, context: Context) -> None:
        self.context = context

    def configure(self, parser: ArgumentParser) -> None:
        pass

    def run(self, args: Namespace) -> Report:
        withheld = self.context.service(Variables).withheld()
        sources = saved_sources(self.context)
        origins: dict[str, str] = {}
        for source in sources:
            origins |= dict.fromkeys(source.read(), str(source.path))
        rows = [(name, _MASK, path) for name, path in sorted(origins.items())]
        lines = [table([("NAME", "VALUE", "FROM"), *rows]) if rows else "No variable is loaded."]
        if withheld:
            lines.append(f"Withheld from the shell: {', '.join(withheld)}")
        data = {
            "sources": [source.model_dump(mode="json") for source in sources],
            "variables": dict.fromkeys(sorted(origins), _MASK),
            "withheld": withheld,
        }
        return Report(data, "\n".join(lines))


class Load(Show):
    def configure(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", type=Path, metavar="FILE", help="lines of KEY=value")
        which = parser.add_mutually_exclusive_group(required=True)
        which.add_argument("--all", action="store_true", help="every variable in the file")
        which.add_argument("--allow", action="append", metavar="K1,K2", help="only these")

    def run(self, args: Namespace) -> Report:
        allow = None if args.all else " ".join(args.allow).replace(",", " ").split()
        if allow == []:
            raise UsageError("--allow names no variable. Write --allow K1,K2, or --all.")
        source = Source(path=args.file.expanduser().absolute(), allow=allow)
        source.read()  # to refuse a bad file now, and not in a run
        if not source.path.is_file():
            raise UsageError(f"{args.file} is not a regular file, and every run reads it again.")
        others = [
            s for s in saved_sources(self.context) if s.path.resolve() != source.path.resolve()
        ]
        save_sources(self.context, [*others, source])
        return super().run(args)


class Clear(Show):
    def run(self, args: Namespace) -> Report:
        save_sources(self.context, [])
        return super().run(args)
