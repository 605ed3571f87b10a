"""The `rule` rung: what the traces imply, for calls that they never made."""

import re
from pathlib import Path

from wmo_core import Action, Observation, Session, World
from wmo_world.calls import asking, calls_of
from wmo_world.model.examples import clipped
from wmo_world.recorded import RecordedRung
from wmo_world.rules.formulas import written
from wmo_world.rules.learning import learn_rules
from wmo_world.rules.rulebook import Rulebook
from wmo_world.rules.state import Reasoner
from wmo_world.sampling import sample


class RuleRung:
    def learn(self, world: World, folder: Path) -> None:
        book = learn_rules(sample(world), _recorded(world, folder))
        (folder / "rules.json").write_text(book.model_dump_json(), encoding="utf-8")

    def load(self, world: World, folder: Path) -> None:
        book = Rulebook.model_validate_json((folder / "rules.json").read_bytes())
        self.recorded = _recorded(world, folder)
        self.reasoner = Reasoner(book, self.recorded)

    def answer(self, action: Action, session: Session) -> Observation | None:
        if action.content is not None:  # a message, or arguments that were not JSON
            return None
        reasoner = self.reasoner.knowing(self.recorded.starting(session.start))
        return reasoner.derive(asking(action), calls_of(session.history))

    def describe(self) -> list[str]:
        book, lines = self.reasoner.book, []
        for topic, rules in book.rules:
            when = topic.tool + (f" after {topic.after}" if topic.after else "")
            when += f", if {topic.given}" if topic.given else ""
            for rule in rules:
                formula = re.sub(r"\w+\([\w, ]*\)(?=[.,]| figure)", "before", written(rule.formula))
                lines.append(f"{when} → {clipped(formula, 300)} ({rule.support} examples)")
        for read, writers in book.mirrors.items():
            lines += [f"{read} after {write} → the record that it returned" for write in writers]
        return sorted(lines)


def rules_beside(world: World, folder: Path) -> RuleRung:
    """The rule rung that stands beside the rung in this folder, or else one of that rung's own."""
    rung, home = RuleRung(), folder.with_name("rule")
    if not home.is_dir() and not (home := folder / "rule").is_dir():
        home.mkdir()
        rung.learn(world, home)
    rung.load(world, home)
    return rung


def _recorded(world: World, folder: Path) -> RecordedRung:
    """Rules start from recorded answers: those of the rung beside this one, or else their own."""
    rung, home = RecordedRung(), folder.with_name("recorded")
    if not home.is_dir() and not (home := folder / "recorded").is_dir():
        home.mkdir()
        rung.learn(world, home)
    rung.load(world, home)
    return rung
