"""`wmo receipts`: what the model calls cost, and how many steps needed none."""

import csv
import io
import re
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections import Counter, defaultdict
from collections.abc import Sequence

from wmo_core import Context, Json, Ledger, Receipt, Report, Usage, suggest, table

KEYS = ("run", "candidate", "role", "model")
TOKENS = tuple(Usage.model_fields)
SUMS = ("calls", *TOKENS, "usd", "unpriced_calls", "fallback_calls", "replayed_calls")
HEADINGS = {
    "calls": "calls",
    "input_tokens": "tokens in",
    "cached_input_tokens": "cached",
    "output_tokens": "tokens out",
    "reasoning_tokens": "reasoning",
    "unpriced_calls": "unpriced",
    "fallback_calls": "as fallback",
    "replayed_calls": "replayed",
    "usd": "cost",
}
ALWAYS_SHOWN = ("calls", "input_tokens", "output_tokens", "usd")
FREE_SOURCES = ("recorded", "rule", "program", "assumed")


class ReceiptsCommand:
    def __init__(self, context: Context) -> None:
        self._context = context

    def configure(self, parser: ArgumentParser) -> None:
        parser.add_argument("run", nargs="?", metavar="RUN", help="one run, or latest (all calls)")
        parser.add_argument(
            "--by",
            type=_keys,
            action="extend",
            metavar="KEYS",
            help=f"group by any of {','.join(KEYS)} (role,model)",
        )
        parser.add_argument("--csv", action="store_true", help="print the groups as CSV")

    def run(self, args: Namespace) -> Report:
        ledger = self._context.service(Ledger)
        if args.run:
            run = ledger.run(args.run).run
            runs, receipts = [run], ledger.receipts(run)
        else:
            runs, receipts = [summary.run for summary in ledger.runs()], ledger.receipts(None)
        sources = _steps_by_source(ledger, runs)
        keys = list(dict.fromkeys(args.by or ["role", "model"]))
        data: Json = total(receipts) | {
            "steps": sources.total(),
            "steps_without_model": sum(sources[source] for source in FREE_SOURCES),
            "groups": grouped(receipts, keys),
        }
        return Report(data, _as_csv(data["groups"], keys) if args.csv else _as_text(data, keys))


def _steps_by_source(ledger: Ledger, runs: Sequence[str]) -> Counter[str | None]:
    """How many steps of these runs' episodes each rung of the world answered."""
    sources: Counter[str | None] = Counter()
    for run in runs:
        for _, _, outcome in ledger.outcomes(run):
            steps = outcome.episode.steps if outcome.episode else []
            sources.update(step.observation.metadata.get("source") for step in steps)
    return sources


def total(receipts: Sequence[Receipt]) -> Json:
    prices = [receipt.usd for receipt in receipts if receipt.usd is not None]
    return {
        "calls": len(receipts),
        **{name: sum(getattr(receipt, name) for receipt in receipts) for name in TOKENS},
        "usd": round(sum(prices), 12) if prices else None,
        "unpriced_calls": len(receipts) - len(prices),
        "fallback_calls": sum(receipt.fallback_for is not None for receipt in receipts),
        "replayed_calls": sum(receipt.replayed for receipt in receipts),
    }


def grouped(receipts: Sequence[Receipt], keys: list[str]) -> list[Json]:
    """The dearest group first."""
    groups = defaultdict(list)
    for receipt in receipts:
        groups[tuple(getattr(receipt, key) for key in keys)].append(receipt)
    rows = [dict(zip(keys, names, strict=True)) | total(own) for names, own in groups.items()]
    return sorted(rows, key=lambda row: (-(row["usd"] or 0), -row["calls"]))


def _as_text(data: Json, keys: list[str]) -> str:
    columns = [name for name in HEADINGS if name in ALWAYS_SHOWN or data[name]]

    def figures(sums: Json) -> list[str]:
        return [_figure(name, sums[name]) for name in columns]

    rows = [keys + [HEADINGS[name] for name in columns]]
    for group in data["groups"]:
        rows.append([group[key] or "-" for key in keys] + figures(group))
    blanks = ["" for _ in keys[1:]]
    rows.append(["total", *blanks, *figures(data)])
    lines = [table(rows) if data["calls"] else "No model calls."]
    if data["unpriced_calls"]:
        lines.append(
            "An unpriced call is not free: its model has no known price, or it reported no usage. "
            "Give prices under [receipts.prices.models] in wmo.toml."
        )
    if data["steps"]:
        lines.append(f"{data['steps_without_model']:,} of {data['steps']:,} steps needed no model.")
    return "\n".join(lines)


def _figure(name: str, value: float | None) -> str:
    if value is None:
        return "unknown"
    if name != "usd":
        return f"{value:,}"
    return "<$0.0001" if 0 < value < 0.0001 else f"${value:,.4f}"


def _as_csv(groups: list[Json], keys: list[str]) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow([*keys, *SUMS])
    for group in groups:
        names = [_cell(group[key] or "") for key in keys]
        writer.writerow(names + [group[name] for name in SUMS])
    return text.getvalue().removesuffix("\n")


def _cell(name: str) -> str:
    """A spreadsheet would run a name like `=A1` as a formula."""
    return f"'{name}" if re.match(r"\s*[=+\-@]|[\t\r\n]", name) else name


def _keys(text: str) -> list[str]:
    keys = [key.strip() for key in text.split(",")]
    for key in keys:
        if key not in KEYS:
            raise ArgumentTypeError(f'unknown key "{key}". {suggest(key, KEYS)}'.rstrip("."))
    return keys
