"""The file of rules, which the user may edit: a Markdown heading for each, and what must hold."""

import re
from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path

from wmo_core import UsageError, read_text, write_whole
from wmo_tasks.labels import Rule

FILE = "rules.md"
# It holds the path of a file that the user keeps somewhere else.
_POINTER = "rules.path"
_TEMPLATE = files("wmo_tasks.rules").joinpath("prompts/file.md").read_text(encoding="utf-8")
_HEADING = re.compile(r" {0,3}#{2,6}(?!#)\s*(.*?)[\s#]*")
_COMMENT = re.compile(r"<!--.*?-->", re.DOTALL)
_FORM = 'Write "## The mistake" on a line, and under it what must hold.'


class DrawnRule(Rule):
    """A rule, and as its `source` the words of the prompt or the tools that it comes from."""

    source: str


def path_of_rules(world_folder: Path) -> Path:
    pointer = world_folder / _POINTER
    return Path(read_text(pointer).strip("\n")) if pointer.exists() else world_folder / FILE


def remember_path(world_folder: Path, path: Path) -> None:
    with write_whole(world_folder / _POINTER) as file:
        file.write(f"{path}\n")


def write_rules(path: Path, rules: Sequence[DrawnRule]) -> None:
    """Write these, and after them the rules that hold for any agent."""
    sections = [
        f"## {_line(rule.name)}\n\n{_line(rule.assertion)}\n\n> {_line(rule.source)}\n\n"
        for rule in rules
    ]
    with write_whole(path) as file:
        file.write(_TEMPLATE.replace("{rules}\n", "".join(sections)))


def read_rules(path: Path) -> list[Rule]:
    return _rules_in(read_text(path), str(path))


def general_rules() -> list[Rule]:
    return _rules_in(_TEMPLATE, "the general rules")


def _rules_in(text: str, where: str) -> list[Rule]:
    text = _COMMENT.sub(lambda comment: "\n" * comment[0].count("\n"), text)
    rules: dict[int, Rule] = {}  # by the line of its heading
    rule = None
    for number, line in enumerate(text.split("\n"), 1):
        words = " ".join(line.lstrip("\ufeff").split())
        if heading := _HEADING.fullmatch(words):
            rule = rules[number] = Rule(name=heading[1], assertion="")
        elif rule is not None and not words.startswith(">"):
            rule.assertion = f"{rule.assertion} {words}".strip()
    _check(rules, where)
    return list(rules.values())


def _check(rules: dict[int, Rule], where: str) -> None:
    if not rules:
        raise UsageError(f"{where} holds no rule. {_FORM} Or remove it, to have rules drawn again.")
    lines: dict[str, int] = {}
    for number, rule in rules.items():
        if not rule.name or not rule.assertion:
            lacking = "name" if not rule.name else "text under its heading"
            raise UsageError(f"{where} line {number}: the rule has no {lacking}. {_FORM}")
        if (first := lines.setdefault(rule.name.casefold(), number)) != number:
            raise UsageError(
                f'{where} line {number}: "{rule.name}" is also on line {first}. Rename one.'
            )


def _line(text: str) -> str:
    """A model's text, as one line that cannot pass for a heading, a quote or a comment."""
    return " ".join(text.replace("<!--", "<!- -").split()).lstrip("#> ")
