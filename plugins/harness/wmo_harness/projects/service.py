"""The `Projects` service: projects in local folders, and agents to work in them."""

from collections.abc import Collection, Mapping
from importlib.resources import files
from pathlib import Path
from string import Template

from wmo_core import (
    CODE_RUNTIME_ID,
    MAX_OUTPUT_TOKENS_ID,
    MAX_TURNS_ID,
    RUNTIME_KIND_ID,
    TOOL_POLICY_ID,
    Context,
    HarnessDoc,
    Surface,
    code_baseline,
)
from wmo_harness.projects.place import LocalPlace
from wmo_harness.projects.project import PlacedProject

_DESCRIBED = ("agent", "harness", "prompt", "repo")  # each has a guide of its own


class LocalProjects:
    takes_tools = True

    def __init__(self, context: Context) -> None:
        self._context = context

    def open(
        self,
        folder: Path,
        *,
        shown: Mapping[str, Path],
        allow_unsandboxed: bool = False,
        stand_ins: Mapping[str, Path] | None = None,
    ) -> PlacedProject:
        root = self._context.root.resolve()
        place = LocalPlace(
            self._context,
            folder,
            # The root has the ledger, and so every task of the test split.
            shown={name: at for name, at in shown.items() if not root.is_relative_to(at.resolve())},
            stand_ins=stand_ins,
            allow_unsandboxed=allow_unsandboxed,
        )
        return PlacedProject(self._context, place, allow_unsandboxed=allow_unsandboxed)

    def agent(self, name: str, prompt: str, tools: Collection[str], runtime: str) -> HarnessDoc:
        parts = {
            "prompt:core": prompt.strip(),
            TOOL_POLICY_ID: "\n".join(tools),
            MAX_TURNS_ID: "60",
            MAX_OUTPUT_TOKENS_ID: "16384",
            RUNTIME_KIND_ID: runtime,
        }
        return _with_surfaces(HarnessDoc.baseline(name), parts)

    def guide(self, subject: str) -> str:
        loop = next(s.content for s in code_baseline().surfaces if s.id == CODE_RUNTIME_ID)
        about = Template(_prompt(subject if subject in _DESCRIBED else "other")).substitute(
            loop=loop.strip()
        )
        return f"{about}\n{_prompt('evidence')}".strip()


def default_agent(name: str = "default", *, runtime: str = "kit-python") -> HarnessDoc:
    """A shell agent. With our runtime, its loop is the editable surface `code:runtime`."""
    base = code_baseline(name) if runtime == "kit-python" else HarnessDoc.baseline(name)
    return _with_surfaces(base, {MAX_OUTPUT_TOKENS_ID: "4096", RUNTIME_KIND_ID: runtime})


def _with_surfaces(base: HarnessDoc, contents: Mapping[str, str]) -> HarnessDoc:
    """The harness with surfaces added or replaced. `contents` gives the text for each id."""
    kept = [surface for surface in base.surfaces if surface.id not in contents]
    new = [Surface.of(surface_id, content) for surface_id, content in contents.items()]
    return HarnessDoc(name=base.name, surfaces=kept + new)


def _prompt(name: str) -> str:
    return (files(__package__) / f"prompts/{name}.md").read_text(encoding="utf-8")
