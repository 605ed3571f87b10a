"""What a project's package.json files say of how it is installed, built and tested."""

import json
import posixpath
from collections.abc import Sequence
from contextlib import suppress

from pydantic import BaseModel

from wmo_repo.discover.survey import Survey

_PLACEHOLDER = "no test specified"  # in the script that `npm init` writes


class _Package(BaseModel):
    name: str = ""
    scripts: dict[str, str] = {}
    dependencies: dict[str, str] = {}
    devDependencies: dict[str, str] = {}
    workspaces: object = None


class Npm:
    def __init__(self, survey: Survey) -> None:
        self._survey = survey
        self._packages: dict[str, _Package] = {}  # for each folder
        for path in survey.paths:
            if posixpath.basename(path) == "package.json":
                with suppress(ValueError):
                    package = _Package.model_validate(json.loads(survey.text(path)))
                    self._packages[posixpath.dirname(path)] = package
        self._root = self._packages.get("", _Package())

    def command(self, script: str) -> str | None:
        """What runs the project's script of this name, or else those of its workspaces."""
        having = [
            folder
            for folder, package in self._packages.items()
            if _PLACEHOLDER not in package.scripts.get(script, _PLACEHOLDER)
        ]
        if "" in having:
            return f"npm run {script}"
        if having and self._root.workspaces:
            return f"npm run {script} --workspaces --if-present"
        return None

    def installation(self) -> str | None:
        """What installs the packages, if the project needs some and has none to link."""
        root = self._root
        if not (root.dependencies or root.devDependencies or root.workspaces):
            return None
        if (self._survey.folder / "node_modules").is_dir():
            return None
        return "npm ci" if "package-lock.json" in self._survey.paths else "npm install"

    def sources_of(self, imports: Sequence[str]) -> list[str]:
        """The folders with the code of the project's own packages that are imported by name."""
        folders = []
        for folder, package in self._packages.items():
            if package.name and any(f"{one}/".startswith(f"{package.name}/") for one in imports):
                src = posixpath.join(folder, "src")
                folders.append(src if (self._survey.folder / src).is_dir() else folder)
        return folders
