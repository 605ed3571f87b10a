"""The `assumed` rung, as the ladder sees it."""

from pathlib import Path

from wmo_core import Action, Observation, Session, World, WorldInfo
from wmo_world.assumed.answer import believed
from wmo_world.assumed.episode import AssumedEpisode
from wmo_world.assumed.lessons import Lessons
from wmo_world.assumed.rewording import Wording
from wmo_world.assumed.versions import Versions, write_versions
from wmo_world.calls import asking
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
        # Nobody can tell what a message, broken arguments or a program would have done.
        if tool is None or action.content is not None or tool.name in self._lessons.reach.sweeping:
            return None
        episode = AssumedEpisode(session, self._rules, self._lessons, self._versions)
        answer = episode.read if tool.effect == "read" else episode.write
        return answer(call, believed(session.history))
