"""Real git repositories for tests."""

import os
import subprocess
from pathlib import Path


def git(*words, folder="."):
    identity = ["-c", "user.name=Tester", "-c", "user.email=tester@localhost"]
    env = {**os.environ, "GIT_CONFIG_GLOBAL": os.devnull, "GIT_OPTIONAL_LOCKS": "0"}
    done = subprocess.run(["git", *identity, *words], cwd=folder, env=env, capture_output=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.decode().strip()


def write(files, folder="."):
    for name, text in files.items():
        path = Path(folder, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text if isinstance(text, bytes) else text.encode())


def committed(files, folder="."):
    """A repository whose last commit holds these files."""
    write(files, folder)
    git("init", "-q", "--template=", folder=folder)
    git("add", "-A", folder=folder)
    git("commit", "-qm", "Start", folder=folder)
    return Path(folder).resolve()


def users_state():
    """All that wmo must leave alone."""
    index = Path(git("rev-parse", "--git-path", "index")).read_bytes()
    return (
        index,
        git("status", "--porcelain"),
        git("diff"),
        git("branch", "-v"),
        git("stash", "list"),
    )
