"""`wmo plugin new`: write a small package that works, to be changed into your own."""

import re
import shlex
import tomllib
from argparse import ArgumentParser, Namespace
from pathlib import Path
from string import Template

from wmo_core import API_VERSION, Context, Report, UsageError, suggest, write_whole

TEMPLATES = Path(__file__).with_name("templates")


def _template(name: str) -> str:
    return (TEMPLATES / name).read_text(encoding="utf-8")


KINDS: dict[str, dict[str, str]] = tomllib.loads(_template("kinds.toml"))


class NewCommand:
    def __init__(self, context: Context) -> None:
        self.registry = context.registry

    def configure(self, parser: ArgumentParser) -> None:
        parser.add_argument("kind", metavar="KIND", help=", ".join(KINDS))
        parser.add_argument("name", metavar="NAME", help="what users will call the component")
        parser.add_argument(
            "--dir", type=Path, metavar="DIR", help="where to write the package (wmo-NAME-KIND)"
        )

    def run(self, args: Namespace) -> Report:
        kind, name = args.kind, args.name
        if kind not in KINDS:
            raise UsageError(f'unknown kind "{kind}". {suggest(kind, KINDS)}')
        if not re.fullmatch(r"[A-Za-z0-9]+([-_][A-Za-z0-9]+)*", name):
            raise UsageError(
                f'"{name}" cannot be a name. Use letters, digits and hyphens, as in "my-{kind}".'
            )
        package = f"wmo-{name}-{kind}".lower().replace("_", "-")
        for plugin, component in self.registry.components(kind):
            if component.name == name and plugin.package != package:
                raise UsageError(
                    f'{plugin.package} already has a {kind} called "{name}". Choose another name.'
                )
        folder, files = args.dir or Path(package), _files(kind, name, package)
        if taken := [path for path in files if (folder / path).exists()]:
            raise UsageError(f"{folder / taken[0]} already exists. Choose another --dir.")
        for path, text in files.items():
            with write_whole(folder / path) as file:
                file.write(text)
        here = shlex.quote(str(folder) if folder.is_absolute() else f"./{folder}")
        lines = [
            f"Wrote the {kind} {name}. Its code is in {folder / next(iter(files))}.",
            "Next, in the environment that holds wmo:",
            f"  pip install -e {here} pytest",
            f"  pytest {here}",
            f"  wmo plugin show {name}",
        ]
        data = {"kind": kind, "name": name, "package": package, "dir": str(folder)}
        return Report({**data, "files": list(files)}, "\n".join(lines))


def _files(kind: str, name: str, package: str) -> dict[str, str]:
    """The text of each file by its path, the component's own first."""
    module = package.replace("-", "_")
    facts = {"kind": kind, "name": name, "package": package, "module": module}
    facts |= {key: Template(text).substitute(facts) for key, text in KINDS[kind].items()}
    facts |= {"api": str(API_VERSION), "hook": f"wmo_{kind.removesuffix('s')}s"}
    filled = {
        path: Template(_template(f"{path.rpartition('/')[2]}.in")).substitute(facts)
        for path in (f"{module}/__init__.py", "pyproject.toml", "README.md")
    }
    return {
        f"{module}/{kind}.py": _template(f"{kind}.py"),
        **filled,
        f"tests/test_{module}.py": facts["test"],
    }
