"""`wmo dashboard` and `wmo runs report`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from wmo_core import Context, Report, UsageError, write_whole
from wmo_dashboard.rendering import render
from wmo_dashboard.view import RunView

REPORTS = {
    ".html": "report.html",
    ".htm": "report.html",
    ".md": "report.md",
    ".markdown": "report.md",
}


class Dashboard:
    def __init__(self, context: Context) -> None:
        self._context = context

    def configure(self, parser: ArgumentParser) -> None:
        parser.add_argument("--port", type=int, help="default: the first free one from 8080")

    def run(self, args: Namespace) -> Report:
        from wmo_dashboard.server import serve

        serve(self._context, args.port, as_json=args.json)
        raise KeyboardInterrupt  # only a signal ends the server


class RunReport:
    def __init__(self, context: Context) -> None:
        self._context = context

    def configure(self, parser: ArgumentParser) -> None:
        add = parser.add_argument
        add("run", metavar="RUN", help="its id, the start of that, or latest")
        add("-o", "--out", type=Path, required=True, metavar="FILE", help="FILE.html or FILE.md")

    def run(self, args: Namespace) -> Report:
        if (template := REPORTS.get(args.out.suffix.lower())) is None:
            raise UsageError(f"cannot tell what to write into {args.out}. End it in .html or .md.")
        view = RunView(self._context, args.run)
        with write_whole(args.out) as file:
            file.write(render(template, view=view, run=view.run, live=False))
        data = view.run.model_dump(mode="json") | {"report": str(args.out)}
        return Report(data, f"Wrote {args.out}.")
