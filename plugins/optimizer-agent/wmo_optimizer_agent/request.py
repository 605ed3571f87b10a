"""What the optimizer agent is told."""

from collections.abc import Collection, Sequence
from importlib.resources import files
from string import Template

from wmo_core import Evidence, ToolSpec

_LISTED_FILES = 5


def prompt(name: str, /, **values: str) -> str:
    text = (files(__package__) / f"prompts/{name}.md").read_text(encoding="utf-8")
    return Template(text).substitute(values).strip()


def try_out_tool() -> ToolSpec:
    parameters = {"type": "object", "properties": {}}
    return ToolSpec(name="try_out", description=prompt("try-out-tool"), parameters=parameters)


def request(evidence: Evidence, guide: str, links: Collection[str], siblings: Sequence[str]) -> str:
    sections = [guide, evidence.brief.strip()]
    if siblings:
        sections.append(prompt("siblings", siblings="\n".join(f"- {one}" for one in siblings)))
    if evidence.slot:
        sections.append(prompt("slot", rank=str(evidence.slot + 1)))
    sections.append(prompt("job"))
    if len(evidence.focus) > 1:
        sections.append(prompt("focus", files=", ".join(evidence.focus[:_LISTED_FILES])))
    if links:
        sections.append(prompt("links", links=", ".join(links)))
    if evidence.try_out:
        sections.append(prompt("try-out-tasks" if evidence.tasks else "try-out-benchmark"))
    return "\n\n".join(sections)
