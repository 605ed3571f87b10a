"""What a run says of findings: before it starts, and under its verdict."""

from wmo_core import FindingChange
from wmo_search import statistics
from wmo_search.gates.protocols import Question
from wmo_search.records import headline
from wmo_search.run import Run
from wmo_search.splits import GROUPS_TO_SEARCH_ON, having
from wmo_search.words import count, figure, some_of

MOST_LINES = 20


def quoted(finding: str) -> str:
    return f'"{headline(finding)}"'


def too_few(run: Run, alpha: float) -> str:
    """Why no gain can be proven on the finding that the run is aimed at, or "" if one can."""
    finding, split = run.subject.finding, run.plan.split
    if not finding or Question.of(run).allowance:
        return ""
    needed, tested = statistics.groups_needed(alpha), len(having(split.test, run.aimed))
    if tested >= needed:
        return ""
    text = (
        f"there are too few tasks of the finding {quoted(finding)} to prove a gain on it: that "
        f"needs at least {needed} independent test tasks or groups, and there are {tested}."
    )
    if not run.plan.challenger:
        others = {group[0] for group in having(split.train + split.validation, run.aimed)}
        text += f" The search itself has {len(others)}, and needs {GROUPS_TO_SEARCH_ON}."
        if run.plan.left_out.steered:
            text += " No test can use a task that steered an earlier search."
    raise_the_limit = "raise --max-tasks, " if run.options.max_tasks else ""
    return f"{text} Add traces that show it, {raise_the_limit}or drop --finding."


def under_the_verdict(run: Run) -> list[str]:
    proof = run.summary.proof
    every = {name for task in run.subject.tasks for name in task.findings}
    if not proof or not every:
        return []
    findings = [change for change in proof.findings if not change.guard]
    guards = next((change for change in proof.findings if change.guard), None)
    lines = [
        f"Finding {quoted(one.name)}: {_figures(one, proof.counts)}"
        for one in findings[:MOST_LINES]
    ]
    if len(findings) > MOST_LINES:
        lines.append(f"--json has {count(len(findings) - MOST_LINES, 'more finding')}.")
    if untested := sorted(every - {change.name for change in findings}):
        lines.append(f"The proof says nothing of these findings: {some_of(untested)}.")
    lines += _guard_lines(run, guards, proof.counts)
    if run.subject.finding:
        lines.append(
            "Other findings' tasks were not played, unless they have this finding too, and nor "
            "were unlabelled traces'. To test them all, use wmo compare without --finding."
        )
    return lines


def _guard_lines(run: Run, guards: FindingChange | None, noun: str) -> list[str]:
    if guards is None:
        return ["Caution: no passed trace was in the proof, so nothing guards what works today."]
    lines = [f"Passed traces, which guard the rest: {_figures(guards, noun)}"]
    if broken := run.task_names(guards.broken_tasks):
        lines.append(
            f"Caution: it broke {count(len(broken), f'guarding {noun}')} ({some_of(broken)}), "
            "scoring lower there than what it would replace."
        )
    return lines


def _figures(change: FindingChange, noun: str) -> str:
    before, after = 100 * change.before, 100 * change.after
    text = f"from {_percent(before)} to {_percent(after)} on {count(change.tasks, noun)}"
    if change.in_doubt:
        text += f"; doubt over {change.in_doubt:,} counts against it"
    if change.discounted:
        text += f"; {count(change.discounted, 'win')} came of doing less, and so count for less"
    return f"{text}."


def _percent(value: float) -> str:
    """Nothing short of all is rounded up to 100%."""
    return f"{figure(round(value, 6), beside=100)}%"
