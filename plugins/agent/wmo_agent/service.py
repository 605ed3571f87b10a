"""The `Agents` service: a process for each candidate, and forks of it for the episodes."""

import os
import re
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

from pydantic import Field, PositiveFloat

from wmo_agent import project, surveying
from wmo_agent.gates import failure_at_gates
from wmo_agent.launch import has_sandbox
from wmo_agent.live import LiveResults, LiveSteps, check_live_tools
from wmo_agent.processes import Guest
from wmo_agent.tool_code import ToolCode, lost_field
from wmo_agent.turns import Turns, Unplayable
from wmo_core import (
    Action,
    AgentOptions,
    AgentSurvey,
    Candidate,
    CandidateError,
    Context,
    Episode,
    OwnAgent,
    Seams,
    StartAgain,
    Task,
    ToolSpec,
    UsageError,
    Variables,
)

_NO_HISTORY = (
    "the agent told its model nothing of a task's earlier turns, so its score is not production's. "
    "Pass on all of task.messages, or have your function return the agent. If production forgets "
    "them too, set ignore_history = true under [service.agents]."
)
_IDLE_GUESTS_KEPT = 6  # each holds a framework in memory


class OwnAgents:
    class Options(AgentOptions):
        silence: PositiveFloat = 60
        ignore_history: bool = False
        ignore_context_of: list[str] = Field(default_factory=list)

    def __init__(self, context: Context) -> None:
        self._context = context
        self._silence: float = context.options.silence
        self._guests: dict[tuple[str, object], Guest] = {}
        self._failures_at_gates: dict[str, CandidateError | None] = {}
        self._live_results: dict[str, LiveResults] = {}
        self._warnings: set[str] = set()
        self._models_named: set[tuple[str, str]] = set()
        self._lock, self._gates_lock = threading.Lock(), threading.Lock()

    def in_working_tree(
        self, entry: str, options: AgentOptions, withheld: Sequence[Path]
    ) -> tuple[OwnAgent, Candidate]:
        agent = project.own_agent(entry, with_settings(self._context, options), withheld)
        return agent, project.working_tree(self._context, agent)

    def survey(
        self,
        agent: OwnAgent,
        candidate: Candidate,
        tasks: Sequence[Task],
        tools: Sequence[ToolSpec],
    ) -> AgentSurvey:
        self._context.say(f"Starting {agent.entry}", passing=True)
        try:
            guest = self._guest(agent, candidate)
            found = surveying.survey(guest, tasks, tools, silence=self._silence, warn=self._warn)
            check_live_tools(agent, found, tools)
            if agent.live:
                self._guest(agent, None)
        except CandidateError as error:
            raise UsageError(self._masked(error)) from error
        found.lost_fields = self._lost_fields(found, candidate)
        self._say_what_may_differ(agent, found)
        return found

    def _lost_fields(self, found: AgentSurvey, candidate: Candidate) -> dict[str, str]:
        lost = ToolCode(candidate.files).lost_fields(found.tools, found.files)
        accepted = self._context.options.ignore_context_of
        return {tool: field for tool, field in lost.items() if tool not in accepted}

    def _say_what_may_differ(self, agent: OwnAgent, found: AgentSurvey) -> None:
        """From production, in ways that only the user can judge."""
        for tool, field in found.lost_fields.items():
            self._warn(f"{lost_field(tool, field)} So it may act otherwise than in production.")
        variables = self._context.service(Variables)
        given = {*variables.loaded(), *os.environ}
        if missing := [name for name in project.names_in_dotenv(agent) if name not in given]:
            self._warn(
                f"the agent does not get {', '.join(missing)} from .env. "
                "To hand them over: wmo env load .env --all"
            )
        if found.model and (agent.entry, found.model) not in self._models_named:
            self._models_named.add((agent.entry, found.model))
            self._context.say(f"{agent.entry} asks for the model {found.model.partition(':')[2]}.")

    def pass_gates(self, agent: OwnAgent, candidate: Candidate) -> None:
        if not agent.gates:
            return
        with self._gates_lock:
            if candidate.id not in self._failures_at_gates:
                failure = failure_at_gates(self._context, agent.gates, candidate)
                self._failures_at_gates[candidate.id] = failure
        if failure := self._failures_at_gates[candidate.id]:
            raise CandidateError(str(failure))

    @contextmanager
    def episode(
        self, agent: OwnAgent, candidate: Candidate, task: Task, seams: Seams
    ) -> Iterator[Callable[[Task], Episode]]:
        if agent.live:
            run_really = partial(self._run_really, agent, task, seams)
            real = partial(self._results_of(seams.world).result, run=run_really)
            seams = replace(seams, step=LiveSteps(seams.step, seams.tools, agent.live, real))
        try:
            with self._guest_for_an_episode(agent, candidate) as guest, guest.fork() as fork:
                turns = Turns(guest, fork, task, seams, silence=self._silence, warn=self._warn)
                yield turns.play
                turns.finish()
        except CandidateError as error:
            raise CandidateError(self._masked(error)) from error
        if turns.dropped_its_history and not self._context.options.ignore_history:
            if agent.is_on_trial:
                raise Unplayable(_NO_HISTORY)
            self._warn(_NO_HISTORY)
        if not turns.model_calls and not project.file_of(agent) and not has_sandbox(self._context):
            self._count_an_unseen_call(seams)

    @contextmanager
    def _guest_for_an_episode(self, agent: OwnAgent, candidate: Candidate) -> Iterator[Guest]:
        """The candidate's own, unless its episodes would meet in a file, as a command's might."""
        shared = self._guest(agent, candidate) if project.file_of(agent) else None
        if shared is None or shared.shared_file:
            with closing(Guest(self._context, agent, candidate)) as own:
                own.wait_until_ready()
                yield own
            return
        try:
            yield shared
        except CandidateError:
            self._start_again_if_files_met(shared)
            raise
        self._start_again_if_files_met(shared)

    def _start_again_if_files_met(self, guest: Guest) -> None:
        if guest.shared_file:
            self._warn(
                f"the agent writes {guest.shared_file}, which its episodes would share. So each "
                "now imports it anew, in a copy of its own, which is slower."
            )
            raise StartAgain

    def close(self) -> None:
        with self._lock:
            guests, self._guests = self._guests, {}
        for guest in guests.values():
            guest.close()

    def _guest(self, agent: OwnAgent, candidate: Candidate | None) -> Guest:
        """The candidate's process, once it is ready. With no candidate, that of the live tools."""
        tree = candidate and (candidate.id if candidate.repository else id(candidate.files))
        key = (agent.model_dump_json(exclude={"tools"}), tree)  # those are learned from its process
        with self._lock:
            if key not in self._guests or not self._guests[key].is_usable:
                self._close_the_least_used()
                self._guests[key] = Guest(self._context, agent, candidate)
            guest = self._guests[key]
        for place in guest.wait_until_ready():
            self._warn(f"the agent tried to reach {place} as it was imported, which was refused.")
        return guest

    def _close_the_least_used(self) -> None:
        idle = [key for key, guest in self._guests.items() if guest.is_idle]
        idle.sort(key=lambda key: self._guests[key].last_used)
        for key in idle[:-_IDLE_GUESTS_KEPT]:
            self._guests.pop(key).close()

    def _results_of(self, world: str) -> LiveResults:
        with self._lock:
            if world not in self._live_results:
                name = re.sub(r"[^\w.-]", "-", world) or "none"
                results = LiveResults(self._context.folder("live") / f"{name}.jsonl")
                self._context.say(f"The results of live tools are kept in {results.path}.")
                self._live_results[world] = results
            return self._live_results[world]

    def _run_really(self, agent: OwnAgent, task: Task, seams: Seams, action: Action) -> str | None:
        """It is the user's own code that runs, and never a candidate's."""
        guest = self._guest(agent, None)
        with guest.fork() as connection:
            turns = Turns(guest, connection, task, seams, silence=self._silence, warn=self._warn)
            try:
                return turns.order(
                    {"do": "live", "name": action.name, "arguments": action.arguments}
                )
            except (CandidateError, Unplayable) as error:
                seams.check()
                self._warn(f"the live tool {action.name} gave no answer: {self._masked(error)}")
                return None

    def _count_an_unseen_call(self, seams: Seams) -> None:
        """With no sandbox, nothing stops a command from calling a model by itself."""
        seams.bill.calls += 1
        seams.bill.unpriced_calls += 1
        seams.bill.unreported_calls += 1
        self._warn(
            "an episode made no model call through wmo's gateway. If the agent goes round it, "
            "that is not free: each such episode is billed as one call of unknown price."
        )

    def _masked(self, error: Exception) -> str:
        return self._context.service(Variables).mask(str(error))

    def _warn(self, text: str) -> None:
        if text not in self._warnings:
            self._warnings.add(text)
            self._context.log.warning(text)


def with_settings(context: Context, options: AgentOptions) -> AgentOptions:
    """The options that were given, and for the rest those of `[service.agents]`."""
    given = options.model_dump(include=set(AgentOptions.model_fields), exclude_unset=True)
    merged: AgentOptions = context.settings.options("service", "agents", OwnAgents.Options, given)
    return merged
