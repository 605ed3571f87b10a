"""`wmo check` and `wmo validate`: find out whether a benchmark can be trusted, before a search."""

import statistics
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from wmo_core import (
    CandidateError,
    Context,
    Json,
    Report,
    UsageError,
    WmoError,
    positive,
    read_text,
    table,
)
from wmo_repo.benchmark import Measurement
from wmo_repo.options import add_flags, from_flags
from wmo_repo.project import Project, command_benchmark
from wmo_repo.scores.reading import result_in


class Validate:
    def configure(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", type=Path, metavar="RESULT.json")

    def run(self, args: Namespace) -> Report:
        try:
            result = result_in(read_text(args.file).encode())
        except CandidateError as error:
            raise UsageError(f"{args.file}: {error}.") from error
        data = {"valid": True, "score": result.score, "tasks": len(result.parts)}
        return Report(data, f"Valid: score {result.score:g}, {len(result.parts)} tasks.")


class Check:
    def __init__(self, context: Context) -> None:
        self._context = context

    def configure(self, parser: ArgumentParser) -> None:
        add_flags(parser)
        parser.add_argument("--runs", type=positive(int), default=5, metavar="N", help="default 5")
        parser.add_argument("--backend", metavar="SPEC", help="where to run")
        parser.add_argument("--timeout", type=positive(float), metavar="SECONDS", help="for a run")

    def run(self, args: Namespace) -> Report:
        project = Project.open(self._context, from_flags(args), save=args.save, for_a_verdict=False)
        project.announce(self._context, project.uncommitted(self._context))
        runs = []
        with closing(command_benchmark(self._context, **project.options.model_dump())) as benchmark:
            for number in range(1, args.runs + 1):
                self._context.say(f"Run {number} of {args.runs}", passing=True)
                runs.append(benchmark.measure(project.head, f"run-{number}"))
                if error := runs[-1].outcome.error:
                    raise WmoError(f"run {number} failed: {error}")
            data = _summary(runs)
            findings = benchmark.wiring(project.head).find(data["scores"])
        data["metric"] = project.options.metric
        data["gates"] = len(project.options.gates) + len(project.options.pre_gates)
        data["reads_targets"] = findings.reads_targets
        data |= findings.model_dump(include={"unnoticed", "ungated", "other_copies"})
        faults = [copy.sentence() for copy in findings.other_copies]
        data["warnings"] = [*faults, *findings.warnings(), *_warnings(runs, data)]
        return Report(data, _text(data), 1 if findings.unnoticed or faults else 0)


def _summary(runs: Sequence[Measurement]) -> Json:
    scores = [run.outcome.score or 0.0 for run in runs]
    units = sorted({unit for run in runs for unit in run.cost})
    return {
        "scores": scores,
        "score": statistics.mean(scores),
        "noise": statistics.stdev(scores) if len(scores) > 1 else None,
        "tasks": len(runs[0].outcome.parts),
        "seconds_per_run": statistics.fmean(run.seconds for run in runs),
        "cost_per_run": {u: statistics.fmean(run.cost.get(u, 0) for run in runs) for u in units},
    }


def _warnings(runs: Sequence[Measurement], data: Json) -> list[str]:
    warnings = []
    task_counts = {len(run.outcome.parts) for run in runs}
    if len(task_counts) > 1:
        warnings.append(
            "The number of tasks differs between runs, and a run with fewer than the baseline's "
            "is an error."
        )
    if not data["gates"]:
        warnings.append(
            "There is no gate, so a change that breaks the code can still win. Add --gate CMD."
        )
    if not any(part.reason for part in runs[0].outcome.parts):
        warnings.append("No task leaves a trace, so proposers see only scores. See wmo instrument.")
    return warnings


def _text(data: Json) -> str:
    score, noise = data["score"], data["noise"]
    if noise:
        share = f", {noise / abs(score):.1%} of the score" if score else ""
        spread = f"standard deviation {noise:.3g}{share}"
    else:
        spread = "unknown from one run" if noise is None else "none seen"
    cost = "".join(f", {amount:.4g} {unit}" for unit, amount in data["cost_per_run"].items())
    wiring = {True: "noticed", False: "not noticed", None: "not tried"}[data["reads_targets"]]
    mean = f"the mean of {len(data['scores'])} runs of {data['tasks']} tasks"
    better = "higher" if data["metric"] == "max" else "lower"
    rows = [
        ("Score", f"{score:.6g}, {mean}, where {better} is better"),
        ("Noise", spread),
        ("Cost per run", f"{data['seconds_per_run']:.3g} s{cost}"),
        ("Gates", f"{data['gates']} passed"),
        ("Broken targets", wiring),
    ]
    return "\n".join([table(rows), *data["warnings"]])
