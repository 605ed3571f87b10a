"""Return a `Report`: wmo prints its text, or under `--json` its data."""

from argparse import ArgumentParser, Namespace
from collections import Counter

from wmo_core import Context, Report, positive, table


class SizeCommand:
    def __init__(self, context: Context) -> None:
        self.root = context.root

    def configure(self, parser: ArgumentParser) -> None:
        parser.add_argument("--top", type=positive(int), default=10, help="how many to show")

    def run(self, args: Namespace) -> Report:
        sizes: Counter[str] = Counter()
        for file in self.root.rglob("*"):
            if file.is_file():
                sizes[file.relative_to(self.root).parts[0]] += file.stat().st_size
        largest = dict(sizes.most_common(args.top))
        rows = [(name, f"{size:,} bytes") for name, size in largest.items()]
        return Report(largest, table(rows) or f"{self.root} holds nothing yet.")
