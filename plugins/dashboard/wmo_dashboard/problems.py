"""A run's errors, and the calls that its world could not answer."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, field

from wmo_dashboard.outcomes import Saved


@dataclass
class Problem:
    """One error or one unanswered call, and each rollout that met it."""

    text: str
    kind: str
    rollouts: list[Saved] = field(default_factory=list)


def errors(outcomes: Iterable[Saved]) -> list[Problem]:
    found: dict[tuple[str, str], Problem] = {}
    for saved in outcomes:
        if (text := saved.outcome.error) is not None:
            kind = "retried" if saved.outcome.retry else f"the {saved.outcome.owner}'s"
            found.setdefault((text, kind), Problem(text, kind)).rollouts.append(saved)
    return _commonest_first(found.values())


def unanswered_calls(outcomes: Iterable[Saved]) -> list[Problem]:
    found: dict[str, Problem] = {}
    for saved in outcomes:
        episode = saved.outcome.episode
        calls = dict.fromkeys(
            f"{step.action.name} {json.dumps(step.action.arguments, ensure_ascii=False)}"
            for step in (episode.steps if episode else [])
            if step.observation.metadata.get("source") == "unknown"
        )
        for call in calls:
            found.setdefault(call, Problem(call, "unknown")).rollouts.append(saved)
    return _commonest_first(found.values())


def _commonest_first(problems: Iterable[Problem]) -> list[Problem]:
    return sorted(problems, key=lambda problem: -len(problem.rollouts))
