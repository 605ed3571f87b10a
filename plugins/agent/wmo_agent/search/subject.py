"""Describe the user's agent, its world and its tasks to the search."""

from pathlib import Path

from wmo_agent import project
from wmo_agent.gates import NO_BENCHMARK
from wmo_agent.service import with_settings
from wmo_agent.tool_code import lost_field
from wmo_core import (
    AgentOptions,
    Agents,
    AgentSurvey,
    Candidate,
    CandidateError,
    Context,
    Json,
    OwnAgent,
    Playing,
    Repositories,
    Subject,
    TaskOptions,
    UsageError,
    WmoError,
)


def tasks_subject(context: Context, options: TaskOptions) -> Subject:
    """A subject that has its tasks and their benchmark, and no agent yet."""
    if options.benchmark:
        raise UsageError("your own agent is played in a world, or in --env. Drop --benchmark.")
    subject = context.service(Playing).subject(options)
    subject.kind = "agent"
    return subject


def agent_of(context: Context, entry: str, options: AgentOptions, subject: Subject) -> OwnAgent:
    agent = project.own_agent(entry, with_settings(context, options), subject.task_sources)
    agent.is_on_trial = True
    return agent


def repository_rules(context: Context, subject: Subject, given: Json) -> Subject:
    """HEAD as a repository's search has it, with the judges' and the tasks' files protected."""
    flags = {name: value for name, value in given.items() if value}
    rules = context.service(Repositories).subject({"command": NO_BENCHMARK, **flags})
    assert rules.repository
    scripts = [Path(spec.rpartition(":")[0]) for spec in scoring_specs(subject) if ".py:" in spec]
    for path in (*scripts, *subject.task_sources):
        if path.is_file() and path.is_relative_to(rules.repository):
            rules.protected.append(str(path.relative_to(rules.repository)))
    return rules


def scoring_specs(subject: Subject) -> list[str]:
    """Its judges, the world's among them, and its real environment."""
    specs = {*(subject.options["judge"] or []), subject.options["env"]}
    specs.update(judge for task in subject.tasks for judge in task.judges)
    return sorted(filter(None, specs))


def gates_of(rules: Subject, baseline: str) -> Json:
    if not rules.options["gates"] and not rules.options["pre_gates"]:
        return {}
    return rules.options | {"baseline": baseline}


def settle_on(subject: Subject, agent: OwnAgent, found: AgentSurvey) -> None:
    """Make this agent the subject's. Its own model plays every role that has been given none."""
    subject.options["agent"] = agent.model_dump(mode="json")
    subject.prompt_length = max(map(len, found.prompts), default=0)
    if found.model:
        subject.models.setdefault("agent", found.model)


def surveyed(
    context: Context, subject: Subject, agent: OwnAgent, candidate: Candidate, name: str
) -> AgentSurvey:
    """A side that cannot be played, or fails a gate, would hand the other one its win."""
    agents = context.service(Agents)
    try:
        agents.pass_gates(agent, candidate)
    except CandidateError as error:
        raise WmoError(f"{name} fails a gate: {error}") from error
    found = agents.survey(agent, candidate, subject.tasks, subject.tools)
    for tool, field in found.lost_fields.items():
        raise UsageError(
            f"no verdict on {name} could be trusted: {lost_field(tool, field)}\nSet it outside the "
            f'tool, as in a hook. If it decides nothing, set ignore_context_of = ["{tool}"] under '
            "[service.agents]."
        )
    return found
