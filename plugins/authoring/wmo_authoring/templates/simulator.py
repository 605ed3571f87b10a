"""A rung of a world's ladder. Answer what you are sure of, and leave the rest to the next."""

import json
from pathlib import Path

from wmo_core import Action, Observation, Session, World


class MissingArgumentRung:
    def learn(self, world: World, folder: Path) -> None:
        # An inferred schema is only a guess at what is required.
        required = {t.name: t.parameters.get("required", []) for t in world.tools if not t.inferred}
        (folder / "required.json").write_text(json.dumps(required), encoding="utf-8")

    def load(self, world: World, folder: Path) -> None:
        self.required = json.loads((folder / "required.json").read_text(encoding="utf-8"))

    def answer(self, action: Action, session: Session) -> Observation | None:
        for name in self.required.get(action.name, []):
            if name not in action.arguments:
                return Observation(content=f"Error: {name} is required.", is_error=True)
        return None
