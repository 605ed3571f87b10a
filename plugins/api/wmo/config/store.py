"""Find a world's folder by its name."""

import re
from pathlib import Path

from wmo_world.folders import holds_world

__all__ = ["DEFAULT_MODEL_NAME", "WorldModelStore"]

DEFAULT_MODEL_NAME = "default"


class WorldModelStore:
    def __init__(self, root: str | Path = ".wmo") -> None:
        self.root = Path(root)
        self.models_dir = self.root / "models"

    def model_dir(self, name: str) -> Path:
        """Where a world of this name is, or would be."""
        if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9._-]*", name):
            raise ValueError(
                f'"{name}" cannot name a world. Use letters, digits, ".", "_" and "-", '
                "and begin with a letter or digit."
            )
        return self.models_dir / name

    def exists(self, name: str) -> bool:
        return holds_world(self.model_dir(name))

    def list_names(self) -> list[str]:
        return sorted(path.name for path in self.models_dir.glob("*") if holds_world(path))

    def resolve(self, name: str | None = None) -> Path:
        """The folder of the world of this name, or of the only one."""
        if name is not None and self.exists(name):
            return self.model_dir(name)
        names = self.list_names()
        choose = f"Name one of: {', '.join(names)}."
        if name is not None or not names:
            wanted = "no world" if name is None else f'no world "{name}"'
            fix = choose if names else "Build one: wmo build --file TRACES --name NAME"
            raise FileNotFoundError(f"there is {wanted} in {self.root}. {fix}")
        if len(names) > 1:
            raise ValueError(f"there are several worlds in {self.root}. {choose}")
        return self.models_dir / names[0]
