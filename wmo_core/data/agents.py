"""An agent that the user already has: how it is named and started, and what is found in it."""

import re
from pathlib import Path

from pydantic import BaseModel

from wmo_core.data.chat import Json

_ENTRY = re.compile(r"command:.*|.*\.py:[\w.]*", re.DOTALL)


def is_own_agent(spec: str) -> bool:
    """Whether this is `FILE.py:NAME` or `command:CMD`, and not a harness."""
    lacks_its_name = spec.endswith(".py") and Path(spec).is_file()
    return lacks_its_name or (bool(_ENTRY.fullmatch(spec)) and not Path(spec).is_dir())


class AgentTool(BaseModel):
    """`path` and `function` say where its code is, if the world answers in place of that code."""

    name: str
    description: str = ""
    path: str = ""
    function: str = ""


class OwnAgent(BaseModel):
    """How to start the user's agent in a copy of the project at `root`.

    `entry` is run in `folder`, and the paths in it start there. A copy sees each `link` as it is on
    this machine, and lacks the `withheld` files, which would give the tasks' answers away. `gates`
    holds the options of the benchmark `command`, if a commit has gates to pass. No proposal may
    change the code of its `tools`. It `is_on_trial` where a verdict rests on it, and
    `is_remote` on a cluster's worker.
    """

    entry: str
    root: Path
    folder: str = ""
    python: str
    live: list[str] = []
    delegate: list[str] = []
    link: list[Path] = []
    withheld: list[str] = []
    gates: Json = {}
    tools: list[AgentTool] = []
    is_on_trial: bool = False
    is_remote: bool = False


class AgentSurvey(BaseModel):
    """What an agent shows of itself up to its first model call, which goes to `model`.

    `files` are the modules that it has imported. `lost_fields` names, by tool, a field of the run's
    context that the tool's code would set and that the agent reads.
    """

    tools: list[AgentTool] = []
    prompts: list[str] = []
    model: str | None = None
    files: list[str] = []
    lost_fields: dict[str, str] = {}
