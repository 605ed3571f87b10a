"""What every command that starts a run has in common: its flags, its start and its report."""

from argparse import ArgumentParser
from collections.abc import Callable
from typing import Any, Literal, get_args, get_origin

from pydantic.fields import FieldInfo

from wmo_core.context import Context
from wmo_core.data.runs import Challenger, Estimate, RunError, RunInterrupt, RunSummary, Subject
from wmo_core.data.search_options import AgentOptions, SearchOptions, TaskOptions
from wmo_core.protocols.commands import Report
from wmo_core.protocols.optimizing import Optimizer

_RUNNING = "concurrency backend timeout allow_unsandboxed"
_TASKS = (
    "model tasks finding judge user_model judge_model env benchmark max_tasks k objective margin"
)
_PLACEHOLDERS = {"tasks": "FILE", "finding": "NAME", "env": "FILE.py:NAME", "timeout": "SECONDS"}
_OTHER_NAMES = {"max_candidates": ["--iterations"], "batch": ["--proposal-batch-size"]}


def add_search_flags(
    parser: ArgumentParser,
    purpose: Literal["search", "proof", "resume"] = "search",
    *,
    tasks: bool = False,
) -> None:
    """Add the flags of `SearchOptions` that suit the purpose, and with `tasks` of `TaskOptions`."""
    if purpose == "resume":
        budgets = "max_candidates max_usd max_rollouts max_seconds"
        _add_group(parser, "budgets, for the whole run", budgets)
        _add_group(parser, "running", _RUNNING)
        return
    if tasks:
        _add_group(parser, "tasks", _TASKS)
    if purpose == "search":
        _add_group(parser, "the search", "proposer proposer_model max_candidates batch frontier")
    _add_group(parser, "budgets", "max_usd max_rollouts max_seconds")
    _add_group(parser, "the proof", "alpha rng_seed deterministic max_pairs")
    _add_group(parser, "running", _RUNNING)
    parser.add_argument("--dry-run", action="store_true", help="estimate the cost, and stop")


def add_agent_flags(parser: ArgumentParser) -> None:
    """Add the flags of `AgentOptions`."""
    group = parser.add_argument_group("your own agent (or [service.agents] in wmo.toml)")
    fields = AgentOptions.model_fields
    group.add_argument("--python", metavar="PATH", help=fields["python"].description)
    for name, metavar in (("live", "TOOL"), ("delegate", "TOOL"), ("link", "PATH")):
        text = fields[name].description
        group.add_argument(f"--{name}", metavar=metavar, help=text, action="extend", nargs="+")


def start_run(
    context: Context,
    subject: Subject,
    options: SearchOptions,
    challenger: Challenger | None = None,
    *,
    dry_run: bool = False,
) -> RunSummary | Estimate:
    """Search, or prove the challenger if there is one. A dry run only estimates."""
    optimizer = context.service(Optimizer)
    if dry_run:
        return optimizer.estimate(subject, options, challenger)
    if challenger:
        return optimizer.prove(subject, challenger, options)
    return optimizer.optimize(subject, options)


def run_report(context: Context, start: Callable[[], RunSummary | Estimate]) -> Report:
    """Call `start`, and report how its run ended. One that stopped early has a summary too."""
    optimizer, status = context.service(Optimizer), 0
    try:
        result = start()
    except RunError as error:
        context.say(f"error: {error}")
        return Report(error.summary.model_dump(mode="json"), "", error.exit_status)
    except RunInterrupt as interrupt:
        result, status = interrupt.summary, interrupt.exit_status
    if not status and isinstance(result, RunSummary) and not result.meets_requirement:
        status = 1
    return Report(result.model_dump(mode="json"), optimizer.describe(result), status)


def _add_group(parser: ArgumentParser, title: str, names: str) -> None:
    group = parser.add_argument_group(title)
    fields = SearchOptions.model_fields | TaskOptions.model_fields
    for name in names.split():
        field = fields[name]
        flags = [f"--{name.replace('_', '-')}", *_OTHER_NAMES.get(name, [])]
        text = f"{field.description} ({field.default})" if field.default else field.description
        group.add_argument(*flags, default=None, help=text, **_parsing(name, field))


def _parsing(name: str, field: FieldInfo) -> dict[str, Any]:
    """The arguments of `add_argument` that follow from a field's type."""
    origin = get_origin(field.annotation)
    if origin is Literal:
        return {"choices": get_args(field.annotation)}
    if origin is list:
        return {"action": "append", "metavar": "SPEC"}
    kind: Any = get_args(field.annotation)[0] if origin else field.annotation  # X of `X | None`
    if kind is bool:
        return {"action": "store_true"}
    usual = {int: "N", float: "X"}.get(kind, "SPEC")
    return {"type": kind, "metavar": _PLACEHOLDERS.get(name, usual)}
