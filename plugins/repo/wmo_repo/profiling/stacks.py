"""Run the benchmark once with Python and Node sampling their stacks. Its score is thrown away."""

import json
import re
import shlex
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, suppress
from importlib.resources import files
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple
from urllib.parse import unquote

from wmo_core import Candidate, Context, WmoError
from wmo_repo.options import Options
from wmo_repo.project import command_benchmark

LONGEST_RUN = 300  # seconds
_PRELUDE = """export WMO_PROFILER={folder}
(cd "$WMO_WORKTREE" && pwd -P) > "$WMO_PROFILER/checkout"
export PYTHONPATH="$WMO_PROFILER${{PYTHONPATH:+:$PYTHONPATH}}"
"""
_FOR_NODE = 'export NODE_OPTIONS="$NODE_OPTIONS --cpu-prof --cpu-prof-dir=\\"$WMO_PROFILER\\""\n'


class Frame(NamedTuple):
    path: str
    function: str
    line: int


class Stack(NamedTuple):
    """`frames` start with the innermost. Those of the checkout have paths from its root."""

    frames: list[Frame]
    seconds: float


def sampled(context: Context, options: Options, candidate: Candidate, *, node: bool) -> list[Stack]:
    """Nothing, if anything goes wrong: a search can do without."""
    try:
        with TemporaryDirectory(prefix="wmo-profile-") as name:
            folder = Path(name)
            _run(context, options, candidate, folder, node=node)
            root = (folder / "checkout").read_text(encoding="utf-8").rstrip("\n") + "/"
            return [
                Stack([one._replace(path=one.path.removeprefix(root)) for one in frames], seconds)
                for frames, seconds in _read(folder)
            ]
    except (WmoError, OSError, ValueError) as error:
        context.log.debug(f"no profile could be taken: {error}")
        return []


def _run(
    context: Context, options: Options, candidate: Candidate, folder: Path, *, node: bool
) -> None:
    sampler = files(__package__).joinpath("sitecustomize.py.txt").read_text(encoding="utf-8")
    (folder / "sitecustomize.py").write_text(sampler, encoding="utf-8")
    prelude = _PRELUDE.format(folder=shlex.quote(str(folder))) + (_FOR_NODE if node else "")
    # A command that sets the variable itself would hide the sampler.
    command = re.sub(r"\bPYTHONPATH=", "PYTHONPATH=${WMO_PROFILER}:", options.command)
    alone = {
        "command": prelude + command,
        "gates": [],
        "pre_gates": [],
        "baseline": candidate.id,
        "timeout": min(options.timeout, LONGEST_RUN),
    }
    with closing(command_benchmark(context, **options.model_dump() | alone)) as benchmark:
        benchmark.measure(candidate, "run-1")


def _read(folder: Path) -> Iterator[Stack]:
    """Each process wrote a file of its own. One that was killed may have left half of one."""
    for pattern, reader in (("*.stacks", _of_python), ("*.cpuprofile", _of_node)):
        for path in folder.glob(pattern):
            with suppress(ValueError, LookupError, TypeError):
                yield from reader(path)


def _of_python(path: Path) -> Iterator[Stack]:
    for frames, seconds in json.loads(path.read_bytes()):
        yield Stack([Frame(*frame) for frame in frames], float(seconds))


def _of_node(path: Path) -> Iterator[Stack]:
    """V8 gives a tree of calls, and for each sample a node of it and the microseconds."""
    profile = json.loads(path.read_bytes())
    nodes = {node["id"]: node for node in profile["nodes"]}
    callers = {child: node["id"] for node in nodes.values() for child in node.get("children", ())}
    microseconds: Counter[int] = Counter()
    for node, spent in zip(profile["samples"], profile["timeDeltas"], strict=False):
        microseconds[node] += max(spent, 0)
    for innermost, spent in microseconds.items():
        frames, node = [], innermost
        while node in callers:
            call = nodes[node]["callFrame"]
            place = unquote(call["url"].removeprefix("file://"))
            frames.append(Frame(place, call["functionName"] or "(unnamed)", call["lineNumber"] + 1))
            node = callers[node]
        yield Stack(frames, spent / 1e6)
