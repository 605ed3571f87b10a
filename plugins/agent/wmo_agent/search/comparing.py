"""The two sides of a comparison: two commits of an agent, two agents, or two models for one."""

import re
from collections.abc import Iterator
from pathlib import PurePosixPath

from wmo_agent import project
from wmo_agent.search import subject as subjects
from wmo_agent.search.edited_checks import EditedChecks, edited_checks
from wmo_agent.search.renames import renames
from wmo_agent.search.unmeasured import changed_tools, tools_with_code
from wmo_core import (
    AgentSurvey,
    Candidate,
    Candidates,
    Challenger,
    Comparison,
    Context,
    Fingerprints,
    OwnAgent,
    Subject,
    UsageError,
    WmoError,
    is_own_agent,
)

_WORKING_TREE = "the working tree"


def sides(context: Context, comparison: Comparison) -> tuple[Subject, Challenger]:
    own = [is_own_agent(side) for side in (comparison.a, comparison.b)]
    if any(own) and (not all(own) or comparison.agent != "default"):
        raise UsageError(
            "compare two agents of your own (A.py:NAME B.py:NAME), or give two commits or two "
            "models with --agent FILE.py:NAME."
        )
    subject = subjects.tasks_subject(context, comparison)
    if not any(own) and not comparison.are_models:
        return subject, _two_commits(context, comparison, subject)
    if comparison.gate:
        raise UsageError("--gate is for two commits. Drop it, or compare commits with --agent.")
    if comparison.are_models:
        return subject, _two_models(context, comparison, subject)
    return subject, _two_agents(context, comparison, subject)


def digest_at(context: Context, subject: Subject, origin: str) -> str | None:
    store = context.service(Candidates)
    try:
        if origin != _WORKING_TREE:
            return store.tree(store.get(origin, subject.repository))
        agent = OwnAgent.model_validate(subject.options["agent"])
        prints = Fingerprints(context)
        prints.add("files", ascii(dict(project.working_tree(context, agent).files)))
        return prints.result()["files"]
    except WmoError:
        return None


def _two_commits(context: Context, comparison: Comparison, subject: Subject) -> Challenger:
    rules = subjects.repository_rules(context, subject, {"gates": comparison.gate})
    store = context.service(Candidates)
    old, new = (store.get(side, rules.repository) for side in (comparison.a, comparison.b))
    subject.baseline, subject.repository = old.id, rules.repository
    subject.origins = {comparison.a: comparison.a, comparison.b: comparison.b}
    folder = rules.options["folder"]
    subject.protected = [str(PurePosixPath(folder, path)) for path in rules.options["protect"]]
    agent = subjects.agent_of(context, comparison.agent, comparison, subject)
    agent.gates = subjects.gates_of(rules, old.id)
    changes = {path: new.files.get(path) for path in store.changed(old, new)}
    for both_names in renames(old.files, changes).items():
        if not set(both_names).isdisjoint(agent.withheld):  # a file of tasks has been moved
            agent.withheld = sorted({*agent.withheld, *both_names})
    in_old = subjects.surveyed(context, subject, agent, old, comparison.a)
    in_new = subjects.surveyed(context, subject, agent, new, comparison.b)
    subjects.settle_on(subject, agent, in_old)

    cautions = []
    tools = tools_with_code(in_old, subject.tools, old.files)
    if changed := changed_tools(tools, old.files, changes, now=in_new.tools):
        cautions.append(
            f"the two commits differ in the code of {', '.join(changed)}. The world answers for a "
            "tool, so the verdict says nothing of that difference."
        )
        if comparison.require == "no-worse" and not agent.gates:
            raise UsageError(
                f'"no worse" cannot be proven: {cautions[0]}\nAdd a --gate that tests it.'
            )
    checks = edited_checks(context.settings, subject, old.files, changes)
    cautions += _own_checks(comparison, checks)
    if not changes:
        cautions.append("the two commits have the same files. Uncommitted edits are not compared.")
    paths = [path for path in changes if path not in agent.withheld]
    is_a_check = bool(comparison.require or comparison.fail_on_regression)
    differences = _differences(old, new, paths, agent, only_added=is_a_check)
    texts = [*_texts_of(in_old, in_new), *differences]
    return Challenger(new, _hypothesis(comparison), cautions=cautions, texts=texts)


def _own_checks(comparison: Comparison, found: EditedChecks) -> list[str]:
    """Caution of a change to what judges it. Where the verdict must pass a check, refuse it."""
    cautions = []
    for paths, cure in (
        (found.edited, f"Check out {comparison.a}, and audit and compare from there."),
        (found.installed, "That version is installed. Use pip install -e, and audit again."),
    ):
        if not paths:
            continue
        cautions.append(
            f"{comparison.b} changes {', '.join(paths)}, and both sides are judged by its version."
        )
        if comparison.require or comparison.fail_on_regression:
            raise UsageError(f"a change cannot pass its own check: {cautions[-1]}\n{cure}")
    if found.added:
        cautions.append(
            f"{comparison.b} brings {', '.join(found.added)}, which judges both sides. To judge it "
            f"by the checks of {comparison.a} alone, audit and compare from there."
        )
    return cautions


def _two_agents(context: Context, comparison: Comparison, subject: Subject) -> Challenger:
    old, new = (
        subjects.agent_of(context, side, comparison, subject)
        for side in (comparison.a, comparison.b)
    )
    baseline, candidate = _working_tree_twice(context, comparison, subject, old, new)
    in_old = subjects.surveyed(context, subject, old, baseline, comparison.a)
    in_new = subjects.surveyed(context, subject, new, candidate, comparison.b)
    subjects.settle_on(subject, old, in_old)
    options = {"agent": new.model_dump(mode="json")}
    files = [baseline.files.get(project.file_of(agent) or "", "") for agent in (old, new)]
    texts = [*_texts_of(in_old, in_new), *_lines_of_only_one(files[0], files[1])]
    return Challenger(candidate, _hypothesis(comparison), options, texts=texts)


def _two_models(context: Context, comparison: Comparison, subject: Subject) -> Challenger:
    """Only the agent's model changes: A plays the user and the judge on both sides."""
    agent = subjects.agent_of(context, comparison.agent, comparison, subject)
    baseline, candidate = _working_tree_twice(context, comparison, subject, agent)
    found = subjects.surveyed(context, subject, agent, baseline, comparison.agent)
    subjects.settle_on(subject, agent, found)
    subject.options["user_model"] = comparison.user_model or comparison.a
    subject.models.setdefault("judge", comparison.a)
    options = {"model": comparison.b}
    return Challenger(candidate, _hypothesis(comparison), options, texts=list(_texts_of(found)))


def _working_tree_twice(
    context: Context, comparison: Comparison, subject: Subject, *agents: OwnAgent
) -> tuple[Candidate, Candidate]:
    """Each side's outcomes need a commit of their own."""
    store = context.service(Candidates)
    baseline = store.commit(None, project.working_tree(context, *agents).files, "The baseline")
    subject.baseline, subject.origins = baseline.id, {"the agent's code": _WORKING_TREE}
    return baseline, store.commit(baseline, {}, comparison.b)


def _hypothesis(comparison: Comparison) -> str:
    return f"{comparison.b} in place of {comparison.a}"


def _texts_of(*surveys: AgentSurvey) -> Iterator[str]:
    for survey in surveys:
        yield from survey.prompts
        yield from (tool.description for tool in survey.tools)


def _lines_of_only_one(old: str, new: str) -> set[str]:
    return set(old.split("\n")) ^ set(new.split("\n"))


def _differences(
    old: Candidate, new: Candidate, paths: list[str], agent: OwnAgent, *, only_added: bool
) -> list[str]:
    """The lines that only one side has, and the data files that those name.

    All of a repository would not do: its fixtures and its traces hold every task. With
    `only_added`, a change cannot have a task left out by deleting the line that names it.
    """
    lines: set[str] = set()
    for path in paths:
        before, after = old.files.get(path, ""), new.files.get(path, "")
        different = _lines_of_only_one(before, after)
        lines |= different.intersection(after.split("\n")) if only_added else different
    words = set(re.findall(r"[\w.-]+", "\n".join(lines)))
    named = [
        side.files[path]
        for side in (old, new)
        for path in side.files
        if PurePosixPath(path).name in words and path not in agent.withheld
    ]
    return [*lines, *named]
