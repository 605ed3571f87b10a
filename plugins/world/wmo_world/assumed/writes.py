"""Answer a write that has no exact answer: refuse it as the traces teach, or let it through."""

import json
from collections.abc import Sequence
from functools import partial

from wmo_core import Observation, ToolSpec
from wmo_world.assumed.answer import EVERYTHING, OUTCOME, assumed
from wmo_world.assumed.cases import Case, case_of
from wmo_world.assumed.facts import facts_about
from wmo_world.assumed.lessons import Lesson
from wmo_world.assumed.moment import Moment
from wmo_world.assumed.plausibility import is_well_formed, rests_on_known_values
from wmo_world.assumed.reads import Reads
from wmo_world.assumed.replies import Replies
from wmo_world.calls import Call, is_failure
from wmo_world.tool_names import described_effect

_REFUSALS_RETOLD = 10


class Writes:
    """Each history that it is given takes earlier assumed answers as true."""

    def __init__(self, moment: Moment, reads: Reads) -> None:
        self._moment, self._lessons, self._reads = moment, moment.lessons, reads

    def answer(self, call: Call, history: Sequence[Call]) -> Observation | None:
        tool = self._lessons.tools[call.tool]
        if not is_well_formed(call, tool, self._lessons.accepted.get(call.tool, [])):
            return None
        if known := self._moment.nearly_exact(call, history):
            return known

        lesson = self._lessons.of(call.tool)
        case = self._case(call, history, lesson)
        facts = facts_about(case, self._lessons.wording)
        if refusals := lesson.refusals.like(facts):
            return self._refused_like(refusals, case)
        if gone := _missing_record(case, lesson):
            return assumed(gone.content, [EVERYTHING], is_error=gone.is_error)
        if not lesson.refusals.can_rule_out(facts):
            return None
        if not rests_on_known_values(case, tool, lesson, self._moment):
            return None
        return self._success(case, tool, lesson)

    def _case(self, call: Call, history: Sequence[Call], lesson: Lesson) -> Case:
        moment = self._moment
        reads = self._lessons.plain_reads([*moment.before_any_write(moment.own_calls), *history])
        look = partial(self._reads.answer, history=history)
        return case_of(call, history, lesson.views, look, moment.now, reads, moment.variables)

    def _refused_like(self, refusals: Sequence[Case], case: Case) -> Observation:
        recorded = refusals[0].call.observation
        retold = Replies(refusals[:_REFUSALS_RETOLD]).reply(case, self._moment.fresh(case))
        content = retold.content if retold and is_failure(retold) else recorded.content
        return assumed(content, [OUTCOME], is_error=recorded.is_error)

    def _success(self, case: Case, tool: ToolSpec, lesson: Lesson) -> Observation | None:
        if lesson.replies is not None:
            reply = lesson.replies.reply(case, self._moment.fresh(case))
            if reply:
                reply.metadata["guessed"].append(OUTCOME)
            return reply
        # The agent was offered this tool and never got it to work, so nobody knows its replies.
        if lesson.was_refused or tool.inferred or described_effect(tool) != "write":
            return None
        text = json.dumps({"ok": True}) if self._lessons.speaks_json else "Done."
        return assumed(text, [EVERYTHING, OUTCOME])


def _missing_record(case: Case, lesson: Lesson) -> Observation | None:
    """The error of a read that finds no such record, unless the tool has worked without one."""
    worked_without = {view for done in lesson.done for view in done.missing}
    for view in lesson.views:
        is_needed = not lesson.references.isdisjoint(view.arguments)
        if is_needed and str(view) in case.missing and str(view) not in worked_without:
            return case.missing[str(view)]
    return None
