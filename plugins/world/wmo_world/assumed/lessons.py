"""What the sampled traces teach about each tool that writes. A tool is studied when first used."""

import threading
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, partial

from wmo_core import Json, ToolSpec, World, WorldInfo
from wmo_world.assumed.cases import Case, case_of, time_of_trace
from wmo_world.assumed.habits import Habits, learn_habits
from wmo_world.assumed.new_records import learn_first_reads
from wmo_world.assumed.prose_edits import ProseEdit, learn_prose_edits
from wmo_world.assumed.refusals import Refusals, learn_refusals
from wmo_world.assumed.replies import Replies
from wmo_world.assumed.rewording import Wording
from wmo_world.calls import Call, calls_of, is_name, mentions
from wmo_world.rules.rulebook import View
from wmo_world.rules.rung import RuleRung
from wmo_world.sampling import sample, sampled_traces

_CASES_OF_A_TOOL, _REPLIES_OF_A_TOOL = 300, 40
# An argument refers to an existing record if an earlier result showed this share of its values.
_MOSTLY = 0.8
# An argument takes one of a few values if this many calls had no more, each more than once.
_MANY_CALLS, _FEW_VALUES = 15, 4


@dataclass(frozen=True)
class Lesson:
    """`references` are the arguments that must name something that exists.

    `options` holds the values of each argument that only ever took one of a few.
    """

    views: Sequence[View]
    done: Sequence[Case]
    was_refused: bool
    refusals: Refusals
    replies: Replies | None
    references: set[str]
    options: dict[str, set[str]]


class Lessons:
    def __init__(self, world: World, rules: RuleRung) -> None:
        self._world, self._rules, self.info = world, rules, WorldInfo.of(world)
        self.wording, self.dependencies = Wording(self.info), rules.recorded.learned.dependencies
        self.tools = {tool.name: tool for tool in world.tools}
        self._lock, self._study = threading.Lock(), cache(self._studied)

    def of(self, tool: str) -> Lesson:
        with self._lock:
            return self._study(tool)

    @cached_property
    def habits(self) -> Habits:
        return learn_habits(sample(self._world), self.dependencies)

    @cached_property
    def accepted(self) -> dict[str, list[Json]]:
        """By tool, the arguments of the calls that worked."""
        found: dict[str, list[Json]] = defaultdict(list)
        for _, calls in sample(self._world):
            for call in calls:
                if not call.failed and len(found[call.tool]) < _CASES_OF_A_TOOL:
                    found[call.tool].append(call.action.arguments)
        return dict(found)

    @cached_property
    def prose_edits(self) -> dict[tuple[str, str], ProseEdit]:
        return learn_prose_edits(sample(self._world), self.dependencies)

    @cached_property
    def first_reads(self) -> dict[tuple[str, str], Replies]:
        return learn_first_reads(sample(self._world), self.dependencies)

    @cached_property
    def mentioned(self) -> str:
        """Everything that a successful call of the sample held or showed."""
        calls = {c.outcome: c for _, calls in sample(self._world) for c in calls if not c.failed}
        return " ".join(part for call in calls.values() for part in (*call.values, call.result))

    @cached_property
    def speaks_json(self) -> bool:
        calls = [call for _, calls in sample(self._world) for call in calls]
        return 2 * sum(isinstance(call.value, dict | list) for call in calls) >= len(calls)

    def plain_reads(self, calls: Sequence[Call]) -> list[Call]:
        """Those that ask for a record, and are no search."""
        return [
            call
            for call in calls
            if self.dependencies.effects.get(call.tool) == "read" and call.is_reliable
            if call.tool not in self.wording.tools_with_free_text
        ]

    def _studied(self, tool: str) -> Lesson:
        views = self._views(self.tools[tool])
        cases = self._cases(tool, views)
        done = [case for case in cases if not case.call.failed][:_CASES_OF_A_TOOL]
        refused = [case for case in cases if case.call.failed][:_CASES_OF_A_TOOL]
        best_known = sorted(done, key=lambda case: -len(case.records))[:_REPLIES_OF_A_TOOL]
        return Lesson(
            views=views,
            done=done,
            was_refused=bool(refused),
            refusals=learn_refusals(done, refused, self.wording),
            replies=Replies(best_known) if done else None,
            references=_references(done, views),
            options=_options([self.wording.fixed(case.call) for case in done]),
        )

    def _views(self, tool: ToolSpec) -> list[View]:
        """The reads that rules look at, and those whose parameters the tool declares too."""
        views = [
            view for some in self._rules.reasoner.book.views.get(tool.name, []) for view in some
        ]
        own = tool.parameters.get("properties") or {}
        for read in self.tools.values():
            parameters = tuple(sorted(read.parameters.get("required") or ()))
            if read.effect == "read" and parameters and all(name in own for name in parameters):
                views.append(View(tool=read.name, parameters=parameters, arguments=parameters))
        wordy = self.wording.tools_with_free_text
        return [view for view in dict.fromkeys(views) if view.tool not in wordy]

    def _cases(self, tool: str, views: Sequence[View]) -> list[Case]:
        """Each different call of the tool, with its records as its own trace knew them."""
        cases: dict[object, Case] = {}
        taken: Counter[bool] = Counter()
        for trace in sampled_traces(self._world):
            if all(step.action.name != tool for step in trace.steps):
                continue
            calls, now = calls_of(trace.steps), time_of_trace(trace, self.info, self.dependencies)
            variables = self.info.variables_of(trace.system_prompt) or {}
            for place, call in enumerate(calls):
                if (
                    call.tool != tool
                    or not call.is_reliable
                    or taken[call.failed] >= _CASES_OF_A_TOOL
                ):
                    continue
                history = calls[:place]
                look = partial(self._rules.recorded.recall, history=history)
                case = case_of(
                    call, history, views, look, now, self.plain_reads(history), variables
                )
                key = call.outcome, repr(case.records), now
                taken[call.failed] += key not in cases
                cases.setdefault(key, case)
        return list(cases.values())


def _references(done: Sequence[Case], views: Sequence[View]) -> set[str]:
    """Those that a read takes too, and those whose values came from earlier results."""
    given: Counter[str] = Counter()
    shown: Counter[str] = Counter()
    read = {name for view in views if len(view.arguments) == 1 for name in view.arguments}
    for case in done:
        earlier = " ".join(old.result for old in case.history)
        for name, value in case.call.action.arguments.items():
            if isinstance(value, str | int) and (name in read or is_name(name, value)):
                given[name] += 1
                is_known = any(
                    name in view.arguments and str(view) in case.records for view in views
                )
                shown[name] += is_known or mentions(earlier, str(value))
    mostly_shown = {name for name in given if shown[name] >= _MOSTLY * given[name]}
    return mostly_shown | {name for name in read if shown[name] or not done}


def _options(accepted: Sequence[Mapping[str, object]]) -> dict[str, set[str]]:
    used: dict[str, Counter[str]] = defaultdict(Counter)
    for arguments in accepted:
        for name, value in arguments.items():
            if isinstance(value, str) and not any(map(str.isdigit, value)):
                used[name][value] += 1
    return {
        name: set(values)
        for name, values in used.items()
        if values.total() >= _MANY_CALLS and len(values) <= _FEW_VALUES and min(values.values()) > 1
    }
