"""`wmo compare A B`: the gate alone, on two harnesses, models or commits."""

from argparse import ArgumentParser, Namespace
from dataclasses import replace
from pathlib import Path
from typing import cast

from wmo_core import Candidates, Context, Harnesses, Report, Search, Subject, TaskSet, UsageError
from wmo_search.commands.harness import add_task_flags, harness_subject, task_set
from wmo_search.service import SearchService


class Compare:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._search = cast(SearchService, context.service(Search))

    def configure(self, parser: ArgumentParser) -> None:
        add = parser.add_argument
        parser.epilog = (
            "A and B are models if both are PROVIDER:MODEL, harnesses if there is a --model, and "
            "otherwise commits, for which --benchmark is a command."
        )
        add("a", metavar="A", help="what you have")
        add("b", metavar="B", help="what might replace it")
        add("world", metavar="WORLD", nargs="?", help="leave it out if there is only one")
        add("--fail-on-regression", action="store_true", help="exit 1 if B is proven worse")
        add("--agent", default="default", help="the harness that two models run (default)")
        add("--gate", action="append", metavar="CMD", help="a command that each commit must pass")
        add("--metric", choices=["max", "min"], help="which way a commit's score is better (max)")
        add_task_flags(parser)
        self._search.configure(parser, proposing=False)

    def run(self, args: Namespace) -> Report:
        providers = {
            component.name for _, component in self._context.registry.components("provider")
        }
        sides = [side.partition(":") for side in (args.a, args.b)]
        if all(colon and name in providers for name, colon, _ in sides):
            report = self._models(args)
        else:
            report = self._harnesses(args) if args.model else self._commits(args)
        if args.fail_on_regression and not (report.exit_status or args.dry_run):
            proof = report.data["proof"]  # none, if the budget ran out: that is no pass either
            return replace(report, exit_status=int(proof is None or proof["regression"]))
        return report

    def _harnesses(self, args: Namespace) -> Report:
        context, harnesses = self._context, self._context.service(Harnesses)
        played = task_set(context, args, args.tasks, [args.a, args.b])
        old, new = harnesses.files(args.a, played.world), harnesses.files(args.b, played.world)
        played = played.for_prompt(new["SYSTEM.md"])
        subject, store = harness_subject(context, old, played, args), context.service(Candidates)
        changes = {**dict.fromkeys(old), **new}
        challenger = store.commit(store.get(subject.baseline), changes, args.b)
        return self._search.prove(subject, challenger, _hypothesis(args, played), args)

    def _models(self, args: Namespace) -> Report:
        context, store, args.model = self._context, self._context.service(Candidates), args.a
        played = task_set(context, args, args.tasks, [args.agent])
        files = context.service(Harnesses).files(args.agent, played.world)
        subject = harness_subject(context, files, played, args)
        # Both models meet the same user and the same judge.
        subject.options["user_model"] = args.user_model or args.a
        subject.models = {"judge": args.a, **subject.models}
        challenger = store.commit(store.get(subject.baseline), {}, args.b)
        hypothesis = _hypothesis(args, played)
        return self._search.prove(subject, challenger, hypothesis, args, {"model": args.b})

    def _commits(self, args: Namespace) -> Report:
        saved = self._context.settings.tables.get("benchmark", {}).get("command", {})
        if not (args.benchmark or saved.get("command")):
            raise UsageError(
                "add --model to compare two harnesses, or --benchmark CMD for commits."
            )
        store, here = self._context.service(Candidates), Path.cwd()
        top = next((folder for folder in (here, *here.parents) if (folder / ".git").exists()), here)
        old, new = store.get(args.a, top), store.get(args.b, top)
        metric = args.metric or saved.get("metric", "max")
        options = {"command": args.benchmark, "gates": args.gate, "metric": metric}
        options["folder"] = "/".join(here.relative_to(top).parts)
        subject = Subject(
            kind="repo",
            baseline=old.id,
            repository=top,
            benchmark="command",
            options={**saved, **{name: value for name, value in options.items() if value}},
            metric=metric,
        )
        return self._search.prove(subject, new, _hypothesis(args), args)


def _hypothesis(args: Namespace, played: TaskSet | None = None) -> str:
    if played and played.measures == "agreement":
        return f"{args.b} agrees with the recorded agent more often than {args.a}"
    return f"{args.b} is better than {args.a}"
