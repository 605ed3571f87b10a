"""The `assumed` rung, as the ladder sees it."""

from pathlib import Path

from wmo_core import Action, Observation, Session, World, WorldInfo
from wmo_world.assumed.answer import believed
from wmo_world.assumed.lessons import Lessons
from wmo_world.assumed.moment import Moment
from wmo_world.assumed.reads import Reads
from wmo_world.assumed.rewording import Wording
from wmo_world.assumed.versions import Versions, write_versions
from wmo_world.assumed.writes import Writes
from wmo_world.calls import asking
from wmo_world.free_text import is_sql
from wmo_world.rules.rung import rules_beside


class AssumedRung:
    def learn(self, world: World, folder: Path) -> None:
        learned = rules_beside(world, folder).recorded.learned
        write_versions(folder, world, learned, Wording(WorldInfo.of(world)))

    def load(self, world: World, folder: Path) -> None:
        self._rules = rules_beside(world, folder)
        self._lessons, self._versions = Lessons(world, self._rules), Versions(folder)

    def answer(self, action: Action, session: Session) -> Observation | None:
        call, tool = asking(action), self._lessons.tools.get(action.name or "")
        if tool is None or action.content is not None:
            return None
        moment = Moment(session, self._rules, self._lessons)
        reads, history = Reads(moment, self._versions), believed(session.history)
        # Nobody can tell what a new program would have done, or new SQL would have found.
        if tool.name in self._lessons.dependencies.program_tools or any(map(is_sql, call.values)):
            return moment.nearly_exact(call, history)
        if tool.effect == "read":
            return reads.answer(call, history)
        return Writes(moment, reads).answer(call, history)
