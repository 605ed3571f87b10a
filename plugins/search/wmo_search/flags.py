"""The search's options as command-line flags."""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

from wmo_core import parse
from wmo_search.plan import Options

PROPOSING = ("proposer", "proposer_model", "max_candidates", "batch", "frontier")
BUDGETS = ("max_usd", "max_rollouts", "max_seconds")
RUNNING = ("concurrency", "backend", "timeout", "allow_unsandboxed")
PROVING = ("alpha", "rng_seed")
OF_TASKS = ("max_tasks", "k", "objective", "margin")
OF_REPEATS = ("deterministic", "max_pairs")

_OTHER_NAMES = {"max_candidates": ["--iterations"], "batch": ["--proposal-batch-size"]}
_PLACEHOLDERS = {
    "proposer": "SPEC",
    "proposer_model": "SPEC",
    "backend": "SPEC",
    "timeout": "SECONDS",
}


def add(parser: ArgumentParser, title: str, names: Iterable[str]) -> None:
    group = parser.add_argument_group(title)
    for name in names:
        field = Options.model_fields[name]
        kinds = get_args(field.annotation) or (field.annotation,)
        how: dict[str, Any] = {"metavar": _PLACEHOLDERS.get(name, "N" if int in kinds else "X")}
        if bool in kinds:
            how = {"action": "store_true"}
        elif get_origin(field.annotation) is Literal:
            how = {"choices": kinds}
        elif get_origin(field.annotation) is list:
            how["action"] = "append"
        else:
            how["type"] = kinds[0]
        text = f"{field.description} ({field.default})" if field.default else field.description
        flag = f"--{name.replace('_', '-')}"
        group.add_argument(flag, *_OTHER_NAMES.get(name, []), default=None, help=text, **how)


def given(args: Namespace) -> dict[str, Any]:
    flags = (*PROPOSING, *BUDGETS, *RUNNING, *PROVING, *OF_TASKS, *OF_REPEATS)
    return {name: value for name in flags if (value := getattr(args, name, None)) is not None}


def over(options: Options, args: Namespace) -> Options:
    return parse(Options, options.model_dump() | given(args), "the flags")


def anchored(spec: str) -> str:
    """`FILE.py:NAME` with a whole path, so that the run can resume from any folder."""
    file, _, name = spec.rpartition(":")
    return (
        f"{Path(file).resolve()}:{name}" if file.endswith(".py") and Path(file).is_file() else spec
    )
