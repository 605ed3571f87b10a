"""Build hooks that merge the core and every plugin into the root distribution.

No package may depend on one of our own names, since no registry has them. So the root holds the
code itself, in a private folder that a `.pth` file adds to the path: a plugin that is also
installed alone then shares no file with it.
"""

import tempfile
import tomllib
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface
from hatchling.metadata.plugin.interface import MetadataHookInterface

PRIVATE = "_wmo_bundle"


def projects(root: Path) -> list[Path]:
    return [root / "wmo_core/pyproject.toml", *sorted(root.glob("plugins/*/pyproject.toml"))]


def packages(root: Path) -> list[Path]:
    return [root / "wmo_core", *sorted(p.parent for p in root.glob("plugins/*/wmo*/__init__.py"))]


class MergedMetadata(MetadataHookInterface):
    def update(self, metadata: dict[str, Any]) -> None:
        dependencies: set[str] = set()
        extras: dict[str, list[str]] = {"dev": list(self.config["dev"])}
        entry_points: dict[str, str] = {}
        for path in projects(Path(self.root)):
            project = tomllib.loads(path.read_text(encoding="utf-8"))["project"]
            dependencies.update(project.get("dependencies", []))
            entry_points.update(project.get("entry-points", {}).get("wmo", {}))
            for extra, needs in project.get("optional-dependencies", {}).items():
                extras.setdefault(extra, []).extend(needs)
        metadata["dependencies"] = sorted(dependencies)
        metadata["optional-dependencies"] = extras
        metadata["entry-points"] = {"wmo": entry_points}


class MergedPackages(BuildHookInterface):  # type: ignore[type-arg]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        root = Path(self.root)
        self._scratch = tempfile.TemporaryDirectory()
        pth = Path(self._scratch.name, f"{PRIVATE}.pth")
        if version == "editable":
            pth.write_text("".join(f"{p.parent}\n" for p in packages(root)), encoding="utf-8")
            build_data["force_include_editable"] = {str(pth): pth.name}
            return
        pth.write_text(f"{PRIVATE}\n", encoding="utf-8")
        build_data["force_include"][str(pth)] = pth.name
        # Not `path_is_excluded`: under `bypass-selection`, that excludes every file.
        excluded = self.build_config.exclude_spec
        for package in packages(root):
            for file in filter(Path.is_file, package.rglob("*")):
                ignored = excluded and excluded.match_file(file.relative_to(root))
                if not ignored and file != package / "pyproject.toml":
                    inside = file.relative_to(package.parent).as_posix()
                    build_data["force_include"][str(file)] = f"{PRIVATE}/{inside}"

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self._scratch.cleanup()
