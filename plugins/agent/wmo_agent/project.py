"""The user's project: which of its files an agent gets, and the copy in which it runs."""

import os
import re
import subprocess
from collections.abc import Iterator, Sequence
from pathlib import Path

from wmo_agent.pythons import chosen_python
from wmo_core import AgentOptions, Candidate, Candidates, Context, OwnAgent, UsageError, read_text

_KEYS = re.compile(r"\.env|\.env\..*|.*\.env|\.envrc")
_NOT_SOURCE = {"node_modules", "__pycache__"}
_LARGEST_FILE = 16 << 20
_MOST_FILES = 20_000


def own_agent(entry: str, options: AgentOptions, withheld: Sequence[Path]) -> OwnAgent:
    """The agent that `entry` names, in the repository around here or else in this folder."""
    here = Path.cwd().resolve()
    root = Path(_git("rev-parse", "--show-toplevel").strip() or here).resolve()
    for path in options.link:
        if not Path(path).expanduser().exists():
            raise UsageError(f'there is no "{path}" to link. Check the path.')
    hidden = [path.resolve() for path in withheld]
    return OwnAgent(
        entry=_from_here(entry, root),
        root=root,
        folder="/".join(here.relative_to(root).parts),
        python=chosen_python(options.python, root),
        live=options.live,
        delegate=options.delegate,
        link=[Path(os.path.normpath(here / Path(path).expanduser())) for path in options.link],
        withheld=[str(path.relative_to(root)) for path in hidden if path.is_relative_to(root)],
    )


def file_of(agent: OwnAgent) -> str | None:
    """The path from the root to the file of a `FILE.py:NAME`."""
    if agent.entry.startswith("command:"):
        return None
    return os.path.normpath(Path(agent.folder, agent.entry.rpartition(":")[0]))


def working_tree(context: Context, *agents: OwnAgent) -> Candidate:
    """The project's files as they are now: all that git does not ignore, and the agents' own."""
    root, ours = agents[0].root, context.root.resolve()
    listed = _git("-C", str(root), "ls-files", "-z", "--cached", "--others", "--exclude-standard")
    paths = listed.split("\0")[:-1] or [str(path.relative_to(root)) for path in _walk(root)]
    for agent in agents:
        if own := file_of(agent):
            if not (root / own).is_file():
                raise UsageError(f"there is no file {agent.entry.rpartition(':')[0]}. Check it.")
            paths.append(own)
    files = {}
    for path in paths:
        found = list(_walk(root / path)) if (root / path).is_dir() else [root / path]  # a submodule
        for file in found:
            name = str(file.relative_to(root))
            is_ours = file.is_relative_to(ours) and not root.is_relative_to(ours)
            if not is_ours and not _is_withheld(name, agents[0]) and _is_small(file):
                files[name] = file.read_bytes().decode(errors="surrogateescape")
    return Candidate("", files)


def make_copy(context: Context, agent: OwnAgent, candidate: Candidate, folder: Path) -> None:
    """Write a candidate's files, less those that hold keys or answers."""
    if candidate.repository == agent.root:
        context.service(Candidates).export(candidate, folder)
    else:
        for path, text in candidate.files.items():
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_bytes(text.encode(errors="surrogateescape"))
            if text.startswith(("#!", "\x7fELF")):
                (folder / path).chmod(0o755)
    for path in candidate.files:
        if _is_withheld(path, agent):
            (folder / path).unlink(missing_ok=True)
    (folder / agent.folder).mkdir(parents=True, exist_ok=True)


def linked(agent: OwnAgent) -> list[Path]:
    """What was asked for, and the packages that Node would find."""
    here = agent.root / agent.folder
    above = [folder for folder in (here, *here.parents) if folder.is_relative_to(agent.root)]
    paths = [*(folder / "node_modules" for folder in above), *agent.link]
    return [path for path in dict.fromkeys(paths) if path.exists()]


def names_in_dotenv(agent: OwnAgent) -> list[str]:
    """The settings in the project's `.env`. Keys are left out, since the agent needs none."""
    files = [folder / ".env" for folder in (agent.root / agent.folder, agent.root)]
    text = "\n".join(read_text(file) for file in dict.fromkeys(files) if file.is_file())
    names = re.findall(r"^\s*(?:export\s+)?(\w+)\s*=", text, re.MULTILINE)
    return [name for name in names if not re.search("KEY|TOKEN|SECRET|PASSWORD|BASE_URL", name)]


def _from_here(entry: str, root: Path) -> str:
    if entry.startswith("command:"):
        if not entry.removeprefix("command:").strip():
            raise UsageError('the command is empty. Write one, as in "command:node agent.mjs".')
        return entry
    file, colon, name = entry.rpartition(":")
    if not colon or not name or name.endswith(".py"):
        raise UsageError(f"say what to run in that file, as in {entry.removesuffix(':')}:agent.")
    given = Path(file).expanduser().absolute()
    path = given.parent.resolve() / given.name
    if not path.is_relative_to(root):
        raise UsageError(f"{file} is outside the project {root}. Run wmo in the agent's project.")
    return f"{os.path.relpath(path, Path.cwd().resolve())}:{name}"


def _is_withheld(path: str, agent: OwnAgent) -> bool:
    return path in agent.withheld or bool(_KEYS.fullmatch(Path(path).name))


def _is_small(file: Path) -> bool:
    return file.is_file() and file.stat().st_size <= _LARGEST_FILE


def _walk(top: Path) -> Iterator[Path]:
    """The files of a folder that git says nothing of, less hidden and installed ones."""
    count = 0
    for folder, folders, names in os.walk(top):
        folders[:] = sorted(name for name in folders if _may_be_source(Path(folder, name)))
        count += len(names)
        if count > _MOST_FILES:
            raise UsageError(
                f"{top} holds over {_MOST_FILES:,} files, and the agent runs in a copy of it. "
                "Run wmo in the agent's own folder, or in a git repository."
            )
        yield from (Path(folder, name) for name in sorted(names))


def _may_be_source(folder: Path) -> bool:
    is_environment = (folder / "pyvenv.cfg").exists() or (folder / "conda-meta").exists()
    return not (folder.name.startswith(".") or folder.name in _NOT_SOURCE or is_environment)


def _git(*words: str) -> str:
    """Its output, or nothing where there is no repository."""
    try:
        return os.fsdecode(subprocess.run(["git", *words], capture_output=True, check=True).stdout)
    except (OSError, subprocess.CalledProcessError):
        return ""
