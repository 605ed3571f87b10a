"""The command line that confines a program: what it can see, and how much it may use."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from wmo_core import Confinement

SCRATCH = "/tmp/work"
_SCRATCH_BYTES = 512 * 2**20
_FILE_BLOCKS = 2**20  # of 512 bytes
_PROCESSES = 1024
_SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64")
_LOADER = ("/etc/alternatives", "/etc/ld.so.cache")


@dataclass(frozen=True)
class Bwrap:
    """An installed bubblewrap. `usage` is its help, since older ones lack some flags.

    `private` folders are covered over where they lie inside one that must be visible.
    """

    path: str
    usage: str
    private: Sequence[Path]

    def command(self, command: Sequence[str], confinement: Confinement) -> list[str]:
        words = [self.path, "--unshare-all", "--unshare-user", "--die-with-parent", "--new-session"]
        words += ["--cap-drop", "ALL", "--hostname", "sandbox", "--as-pid-1"]
        if "--disable-userns" in self.usage:
            words.append("--disable-userns")
        # Without the remount, a sandbox that root started could write the kernel's settings.
        words += ["--proc", "/proc", "--remount-ro", "/proc", "--dev", "/dev"]
        size = ["--size", str(_SCRATCH_BYTES)] if "--size" in self.usage else []
        words += [*size, "--tmpfs", "/dev/shm", *size, "--tmpfs", "/tmp", "--dir", SCRATCH]
        words += self._system_mounts()
        for mount in confinement.mounts:
            bind = "--bind" if mount.writable else "--ro-bind"
            target = mount.target or str(mount.source.absolute())
            words += [bind, str(mount.source.resolve()), target]
        words += ["--remount-ro", "/dev", "--remount-ro", "/"]
        words += ["--chdir", confinement.cwd or SCRATCH]
        return [*words, "--", *limited(command, confinement, processes=_PROCESSES)]

    def _system_mounts(self) -> list[str]:
        """The flags that show the system's programs and Python, but no private folder in them."""
        words: list[str] = []
        visible: list[Path] = []
        for path in (*map(Path, _SYSTEM + _LOADER), *_python_folders()):
            if path.is_symlink() and str(path) in _SYSTEM:
                words += ["--symlink", str(path.readlink()), str(path)]
            elif path.exists() and not any(path.is_relative_to(folder) for folder in visible):
                words += ["--ro-bind", str(path), str(path)]
                visible.append(path)
        for folder in self.private:
            inside = any(folder.is_relative_to(path) for path in visible)
            needed = any(path.is_relative_to(folder) for path in [*visible, *_python_folders()])
            if inside and not needed and folder.is_dir():
                words += ["--tmpfs", str(folder)]
        return words


def limited(command: Sequence[str], confinement: Confinement, *, processes: int = 0) -> list[str]:
    """The command, run by a shell that first limits its memory, files and processes.

    The memory limit is on data, since Node and others reserve far more space than they use.
    The shell stays, as the sandbox's first process: when it ends, so do all the others.
    """
    limits = [
        f"ulimit -d {confinement.memory_mb * 1024}",
        f"ulimit -f {_FILE_BLOCKS}",
        "ulimit -c 0",
    ]
    if processes:  # dash and bash spell it differently
        limits.append(f"ulimit -u {processes} || ulimit -p {processes}")
    script = f'{{ {"; ".join(limits)}; }} 2>/dev/null; "$@"; exit'
    return ["/bin/sh", "-c", script, "sh", *command]


def environment(confinement: Confinement, home: str) -> dict[str, str]:
    """Nothing is inherited, even by bubblewrap, whose variables the program could read in /proc."""
    path = search_path()
    return {"PATH": path, "HOME": home, "TMPDIR": home, "LANG": "C.UTF-8", **confinement.env}


def search_path(first: Sequence[str] = ()) -> str:
    """A `PATH` with these folders ahead of the sandbox's own."""
    python = str(Path(sys.executable).resolve().parent)
    return ":".join([*first, python, "/usr/local/bin", "/usr/bin", "/bin"])


def is_system_folder(path: Path) -> bool:
    """Whether every sandbox shows it already."""
    return any(path.is_relative_to(folder) for folder in (*map(Path, _SYSTEM), *_python_folders()))


def _python_folders() -> list[Path]:
    """Not the whole prefix, which may be a folder such as ~/.local."""
    prefix = Path(sys.base_prefix).resolve()
    return [Path(sys.executable).resolve().parent, prefix / "lib", prefix / "lib64"]
