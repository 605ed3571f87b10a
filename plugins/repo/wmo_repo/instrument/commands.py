"""`wmo instrument` and `wmo skills install`: copy our files into the user's project."""

from argparse import ArgumentParser, Namespace
from collections.abc import Mapping
from pathlib import Path

from wmo_core import Report, UsageError, write_whole

_HERE = Path(__file__).parent
_LANGUAGES = {
    "python": ("wmo_bench.py", "from wmo_bench import Gate, Run"),
    "node": ("wmo_bench.mjs", 'import { Gate, Run } from "./wmo_bench.mjs";'),
}
_END_OF_INLINE = "The functions above stand alone."
# Where each agent looks for skills: in a project, and under the home folder.
_AGENTS = {
    "claude-code": (".claude/skills", ".claude/skills"),
    "codex": (".agents/skills", ".agents/skills"),
    "pi": (".pi/skills", ".pi/agent/skills"),
}


class Instrument:
    def configure(self, parser: ArgumentParser) -> None:
        parser.add_argument("--language", choices=list(_LANGUAGES), help="default: the project's")
        parser.add_argument("--inline", action="store_true", help="only the paste-in functions")
        parser.add_argument("--dir", type=Path, default=Path(), help="where the benchmark is (.)")
        parser.add_argument("--force", action="store_true", help="replace a file that differs")

    def run(self, args: Namespace) -> Report:
        name, usage = _LANGUAGES[args.language or _language_here()]
        text = (_HERE / "templates" / f"{name}.txt").read_text(encoding="utf-8")
        if args.inline:
            text = text[: text.rindex("\n", 0, text.index(_END_OF_INLINE))].rstrip() + "\n"
            usage = "Paste its functions into your benchmark, or import them."
        paths = _write({args.dir / name: text}, force=args.force)
        return Report({"files": paths}, f"Wrote {paths[0]}. Commit it with the benchmark.\n{usage}")


class InstallSkills:
    def configure(self, parser: ArgumentParser) -> None:
        parser.add_argument("--agent", action="append", choices=list(_AGENTS), help="default: all")
        parser.add_argument("--user", action="store_true", help="for all of your projects")
        parser.add_argument("--force", action="store_true", help="replace a skill that differs")

    def run(self, args: Namespace) -> Report:
        places = [_AGENTS[agent] for agent in args.agent or _AGENTS]
        folders = [Path.home() / home if args.user else Path(project) for project, home in places]
        files = {
            folder / skill.stem / "SKILL.md": skill.read_text(encoding="utf-8")
            for folder in folders
            for skill in sorted((_HERE / "skills").glob("*.md"))
        }
        paths = _write(files, force=args.force)
        return Report({"files": paths}, "\n".join(f"Wrote {path}" for path in paths))


def _language_here() -> str:
    python = any(Path(name).exists() for name in ("pyproject.toml", "setup.py", "requirements.txt"))
    return "node" if Path("package.json").exists() and not python else "python"


def _write(files: Mapping[Path, str], *, force: bool) -> list[str]:
    """Write all of the files, or none if one would replace the user's own text."""
    for path, text in files.items():
        if path.is_file() and path.read_bytes() != text.encode() and not force:
            raise UsageError(f"{path} exists, and differs from ours. Pass --force to replace it.")
    for path, text in files.items():
        with write_whole(path) as file:
            file.write(text)
    return [str(path) for path in files]
