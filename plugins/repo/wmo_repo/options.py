"""How a repository is measured: the table `[benchmark.command]`, and the flags that beat it."""

from argparse import ArgumentParser, Namespace
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, Field

from wmo_core import parse, read_text, write_whole
from wmo_repo.scores.rules import rule_of


def _not_blank(text: str) -> str:
    if not text.strip() or "\0" in text:
        raise ValueError("write a command or a path, or leave it out")
    return text


def _a_rule(text: str) -> str:
    rule_of(text)
    return text


_Text = Annotated[str, AfterValidator(_not_blank)]
_Texts = Annotated[list[_Text], BeforeValidator(lambda v: [v] if isinstance(v, str) else v)]


class Options(BaseModel):
    """Paths start at `folder`, the place in the repository where wmo was run and commands run."""

    command: str = ""
    score: Annotated[str, AfterValidator(_a_rule)] = ""
    unit: str = Field(default="", max_length=24)
    metric: Literal["max", "min"] = "max"
    targets: _Texts = []
    protect: _Texts = []
    gates: _Texts = []
    pre_gates: _Texts = []
    setup: _Texts = []
    link: _Texts = []
    goal: str = ""
    timeout: float = Field(default=1800, gt=0, allow_inf_nan=False)
    backend: str | None = None
    # A command fills these in.
    metric_is_assumed: bool = False
    repository: str = ""
    folder: str = ""
    baseline: str | None = None


# A verdict is refused if one of these is set in a `wmo.toml` that is not read.
DECIDING = ("score", "metric", "protect", "gates", "pre_gates")

_LISTS = {
    "--target": ("targets", "PATH", "a file, folder or glob that may change"),
    "--protect": ("protect", "PATH", "one that may not, even inside a target"),
    "--gate": ("gates", "CMD", "a command that must pass after the benchmark"),
    "--pre-gate": ("pre_gates", "CMD", "a command that must pass before it"),
    "--setup": ("setup", "CMD", "a command that prepares each checkout"),
    "--link": ("link", "PATH", "an untracked path, such as data or .venv, to link into checkouts"),
}


def add_flags(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("what is measured (or [benchmark.command] in wmo.toml)")
    group.add_argument("--benchmark", dest="command", metavar="CMD", help="gives the score")
    group.add_argument("--score", metavar="HOW", help="wall, cpu, regex:PATTERN or json:PATH")
    group.add_argument("--unit", help="the score's, such as ms, if the benchmark names none")
    group.add_argument(
        "--metric", choices=["max", "min"], help="which way is better (max, or min for a time)"
    )
    for flag, (name, kind, text) in _LISTS.items():
        if kind == "PATH":
            group.add_argument(flag, dest=name, metavar=kind, help=text, action="extend", nargs="+")
        else:
            group.add_argument(flag, dest=name, metavar=kind, help=text, action="append")
    group.add_argument("--goal", metavar="TEXT", help="what proposers should aim for")
    group.add_argument("--save", action="store_true", help="write these flags into wmo.toml")


def from_flags(args: Namespace) -> Options:
    given = {name: value for name, value in vars(args).items() if value is not None}
    return parse(Options, given, "the flags")


def save(flags: Mapping[str, Any], path: Path = Path("wmo.toml")) -> None:
    """Add to the table, keeping the rest of the file and its comments."""
    import tomlkit

    document: Any = tomlkit.parse(read_text(path) if path.exists() else "")
    benchmarks = document.setdefault("benchmark", tomlkit.table(is_super_table=True))
    if "command" in benchmarks:
        benchmarks["command"].update(flags)
    else:
        benchmarks["command"] = dict(flags)
    with write_whole(path) as file:
        file.write(tomlkit.dumps(document))
