"""Start a guest: what it can see, its variables, and the first message that it is sent."""

import os
import re
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from wmo_agent import project
from wmo_agent.gateway.routes import variables
from wmo_agent.pythons import Python, folders_of
from wmo_core import (
    Candidate,
    ChildProcess,
    Confinement,
    Context,
    Framework,
    Json,
    Mount,
    OwnAgent,
    Process,
    Sandbox,
    UsageError,
    Variables,
)

_GUEST = Path(__file__).with_name("guest")
_MEMORY_MB = 8192
_SHORTEST_KEY = 8
_SYSTEM = [Path(folder) for folder in ("/usr", "/bin", "/sbin", "/lib", "/lib64")]
# A simulated episode must not turn up among production's traces.
_NO_TELEMETRY = {
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
    "LANGSMITH_TRACING": "false",
    "LANGCHAIN_TRACING_V2": "false",
    "LOGFIRE_SEND_TO_LOGFIRE": "false",
    "LANGFUSE_TRACING_ENABLED": "false",
    "OTEL_SDK_DISABLED": "true",
    "PYDANTIC_AI_NO_VERSION_CHECK": "1",
}
_KEYS = ("OPENAI_API_KEY", "ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN")
_SAFE_TO_FORK = {"OBJC_DISABLE_INITIALIZE_FORK_SAFETY": "YES", "no_proxy": "*", "NO_PROXY": "*"}
_NOT_INHERITED = re.compile(r"HOME|TMPDIR|PWD|(HTTPS?|ALL)_PROXY|SSL_CERT_\w+", re.IGNORECASE)


class Launch:
    """One guest's start. Without a `candidate` it is live: in the project itself, with no walls."""

    def __init__(
        self, context: Context, agent: OwnAgent, candidate: Candidate | None, scratch: Path
    ) -> None:
        self._context, self._agent, self._candidate = context, agent, candidate
        self._scratch = scratch
        lacks_python = agent.is_remote and not Path(agent.python).exists()
        self._python = Python.at(sys.executable if lacks_python else agent.python)

    def setup(self, token: str) -> Json:
        adapters = {}
        for name, framework in self._context.every(Framework).items():
            folder = self._scratch / f"adapter-{re.sub(r'[^A-Za-z0-9]', '-', name)}"
            adapters[framework.module] = str(_copy_as_a_package(Path(framework.adapter), folder))
        return {
            "entry": self._agent.entry,
            "root": str(self._agent.root),
            "folder": self._agent.folder,
            "path": self._python.path_in(self._agent.root),
            "adapters": adapters,
            "variables": variables("{address}", token),
            "delegate": self._agent.delegate,
            "live": [] if self._candidate else self._agent.live,
        }

    @contextmanager
    def process(self) -> Iterator[Process]:
        shutil.copytree(_GUEST, self._scratch / "wmo_guest")
        start = f"import sys; sys.path[0] = {str(self._scratch)!r}; import wmo_guest.__main__"
        command = [str(self._python.executable), "-c", start]
        here = self._agent.root / self._agent.folder
        if self._candidate is None:
            env = self._variables() | {"HOME": str(Path.home()), "PYTHONDONTWRITEBYTECODE": "1"}
            with ChildProcess(command, env=env, cwd=here) as child:
                yield child
            return
        confinement = Confinement(
            mounts=self._mounts(self._candidate),
            cwd=str(here),
            env=self._variables() | _SAFE_TO_FORK,
            memory_mb=_MEMORY_MB,
            allow_unsandboxed=True,
        )
        with self._context.service(Sandbox).start(command, confinement) as process:
            yield process

    def _mounts(self, candidate: Candidate) -> list[Mount]:
        """The copy lies where the project does, so that an editable install leads to it."""
        root, copy = self._agent.root, self._scratch / "project"
        project.make_copy(self._context, self._agent, candidate, copy)
        links = project.linked(self._agent)
        if not has_sandbox(self._context):
            _link_into(copy, root, links)
        own = [Mount(copy, str(root), writable=True), Mount(self._scratch)]
        return [*own, *map(Mount, self._shown_beside(links))]

    def _shown_beside(self, links: list[Path]) -> list[Path]:
        """The links and the installations, less what the sandbox or another of them shows."""
        root = self._agent.root
        on_the_path = [Path(folder) for folder in self._python.path if Path(folder).exists()]
        libraries = [folder for folder in on_the_path if not folder.is_relative_to(root)]
        installed = [*self._python.folders(), *libraries, *self._programs()]
        wanted = [path for path in installed if not root.is_relative_to(path)] + links
        shown = []
        for path in dict.fromkeys(wanted):
            is_inside_another = any(other in path.parents for other in wanted)
            is_the_systems = path not in links and any(map(path.is_relative_to, _SYSTEM))
            if not is_inside_another and not is_the_systems:
                shown.append(path)
        return shown

    def _programs(self) -> list[Path]:
        """The installations of the programs that a command names, such as Node's."""
        if project.file_of(self._agent):
            return []
        words = re.findall(r"[\w./+-]+", self._agent.entry.removeprefix("command:"))
        if {"npm", "npx", "pnpm", "yarn"} & set(words):
            words.append("node")
        found = [shutil.which(word, path=self._path()) for word in words]
        programs = [Path(path) for path in found if path and Path(path).is_absolute()]
        outside = [path for path in programs if not path.is_relative_to(self._agent.root)]
        return [folder for program in outside for folder in folders_of(program)]

    def _path(self) -> str:
        return f"{self._python.executable.parent}{os.pathsep}{os.environ.get('PATH', os.defpath)}"

    def _variables(self) -> dict[str, str]:
        service = self._context.service(Variables)
        inherited = service.inherited()
        if self._candidate:
            inherited = {k: v for k, v in inherited.items() if not _NOT_INHERITED.fullmatch(k)}
        every = inherited | service.loaded()
        names_of_keys, gateways = [*_KEYS, *service.withheld()], variables("", "")
        keys = {
            values[name]
            for values in (os.environ, every)
            for name in names_of_keys
            if len(values.get(name, "")) >= _SHORTEST_KEY
        }
        # The guest sets the gateway's own. No key gets in, loaded or under another name.
        given = {k: v for k, v in every.items() if k not in gateways and v not in keys}
        return given | _NO_TELEMETRY | {"PATH": self._path()}


def has_sandbox(context: Context) -> bool:
    try:
        context.service(Sandbox).check()
    except UsageError:
        return False
    return True


def _copy_as_a_package(adapter: Path, folder: Path) -> Path:
    """Copy an adapter, which is a package or one file, and return the file that starts it."""
    start = folder / "__init__.py"
    if adapter.is_dir():
        shutil.copytree(adapter, folder, dirs_exist_ok=True)
    else:
        folder.mkdir(exist_ok=True)
        shutil.copyfile(adapter, start)
    return start


def _link_into(copy: Path, root: Path, links: list[Path]) -> None:
    for link in links:
        if link.is_relative_to(root) and not (place := copy / link.relative_to(root)).exists():
            place.parent.mkdir(parents=True, exist_ok=True)
            place.symlink_to(link)
