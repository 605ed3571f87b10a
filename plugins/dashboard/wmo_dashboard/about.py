"""What a run optimized or compared, read from its stored plan."""

import re
from dataclasses import dataclass
from pathlib import PurePath
from typing import NamedTuple

from wmo_core import Json, RunSummary, Subject

# The first release kept the names of a comparison's sides only in this sentence.
_FIRST_RELEASE_HYPOTHESIS = re.compile(r"(.+) is better than (.+)")
_ROLES = {"agent": "Model", "user": "User's model", "judge": "Judge's model"}
_KINDS = {"repo": "repository", "prompt": "world prompt"}


class Fact(NamedTuple):
    name: str
    value: str


@dataclass(frozen=True)
class About:
    """All that is known of a run before it starts. `subject` is without its tasks.

    A run with a `challenger` has no search. If the user named both its sides, it is a comparison.
    """

    subject: Subject
    options: Json
    names: dict[str, str]
    tasks: int
    challenger: str | None
    challenger_options: Json

    @classmethod
    def of(cls, run: RunSummary, plan: Json) -> "About":
        stored = plan.get("subject", {})
        # Another plugin's search may have stored no plan.
        least = {"kind": run.subject, "baseline": run.baseline.id, "benchmark": ""}
        subject = Subject.model_validate(least | stored | {"tasks": [], "holdout": []})
        challenger = plan.get("challenger")
        return cls(
            subject=subject,
            options=plan.get("options", {}),
            names=run.names or _first_release_names(run, subject, challenger),
            tasks=len(stored.get("tasks", [])),
            challenger=challenger,
            challenger_options=plan.get("challenger_options", {}),
        )

    @property
    def is_comparison(self) -> bool:
        return self.challenger in self.names

    @property
    def seeks_cost(self) -> bool:
        return self.options.get("objective") == "cost"

    @property
    def is_deterministic(self) -> bool:
        return not self.tasks and bool(self.options.get("deterministic"))

    @property
    def is_noisy_benchmark(self) -> bool:
        """Whether only runs that were made side by side can be compared."""
        return not self.tasks and not self.is_deterministic

    @property
    def world(self) -> str:
        return str(self.subject.options.get("world") or "")

    @property
    def title(self) -> str:
        if not self.is_comparison:
            return f"{'A change to' if self.challenger else 'Improving'} {self._name}"
        others = (name for side, name in self.names.items() if side != self.challenger)
        return f"{self.names[str(self.challenger)]} against {next(others, 'the baseline')}"

    @property
    def kind(self) -> str:
        """Such as "harness search for a lower cost"."""
        what = _KINDS.get(self.subject.kind, self.subject.kind)
        how = "comparison" if self.is_comparison else "trial" if self.challenger else "search"
        return f"{what} {how}{' for a lower cost' if self.seeks_cost else ''}"

    @property
    def setting(self) -> str:
        """Where it was measured, in a few words."""
        if not self.tasks:
            return self._benchmark
        place = self._environment or self.world
        parts = [f"in {place}" if place else "", f"with {self._models}" if self._models else ""]
        return " ".join(filter(None, parts))

    def facts(self, *, has_model_judge: bool) -> list[Fact]:
        """A plan may name a model for the judge that no judge then calls."""
        subject, options = self.subject, self.subject.options
        models = subject.models | {"agent": self._models}
        if not has_model_judge:
            models.pop("judge", None)
        gates = [*options.get("pre_gates", []), *options.get("gates", [])]
        facts = [
            Fact("Agent", self._agent),
            Fact("Repository", subject.repository.name if subject.repository else ""),
            Fact("World", self.world),
            Fact("Environment", self._environment),
            Fact("Benchmark", self._benchmark),
            Fact("Gates", "; ".join(gates)),
            *(Fact(name, models.get(role, "")) for role, name in _ROLES.items()),
            Fact("Judges", ", ".join(map(_without_folders, options.get("judge") or []))),
            Fact("Tasks", self._tasks),
            Fact("May change", ", ".join(subject.targets)),
            Fact("Goal", subject.goal),
        ]
        return [fact for fact in facts if fact.value]

    @property
    def _name(self) -> str:
        subject = self.subject
        if subject.kind == "prompt" and self.world:
            return f"the prompt of {self.world}"
        if subject.kind == "repo" and subject.repository:
            return " in ".join(filter(None, [", ".join(subject.targets), subject.repository.name]))
        return self._agent or subject.name or f"the {subject.kind}"

    @property
    def _agent(self) -> str:
        subject = self.subject
        if isinstance(own := subject.options.get("agent"), dict) and "entry" in own:
            return "" if "agent" in self.challenger_options else str(own["entry"])
        if subject.kind != "harness":
            return ""
        if "model" in self.challenger_options:
            return next(iter(subject.origins), "default")
        return "" if self.is_comparison else subject.name or subject.save_as or ""

    @property
    def _models(self) -> str:
        models = [self.subject.models.get("agent"), self.challenger_options.get("model")]
        return " and ".join(filter(None, models))

    @property
    def _environment(self) -> str:
        return _without_folders(self.subject.options.get("env") or "")

    @property
    def _benchmark(self) -> str:
        name = self.subject.benchmark
        if name == "command":
            return str(self.subject.options.get("command", name))
        return "" if name == "world" else _without_folders(name)

    @property
    def _tasks(self) -> str:
        if not self.tasks:
            return ""
        files = [path.name for path in self.subject.task_sources if path.parent.name != "models"]
        return f"{self.tasks:,} from {', '.join(files)}" if files else f"{self.tasks:,}"


def _first_release_names(
    run: RunSummary, subject: Subject, challenger: str | None
) -> dict[str, str]:
    """A trial of `wmo try` has targets, and its hypothesis is the user's own."""
    for record in run.candidates:
        named = _FIRST_RELEASE_HYPOTHESIS.fullmatch(record.hypothesis)
        if named and record.id == challenger and not subject.targets:
            return {record.id: named[1], run.baseline.id: named[2]}
    return {}


def _without_folders(spec: str) -> str:
    """A plan holds whole paths, which say nothing to the reader of a report on another machine."""
    return PurePath(spec).name if PurePath(spec).is_absolute() else spec
