"""Follow shell commands, without running them, to the files that they run and name."""

import json
import posixpath
import re
from collections.abc import Iterable, Mapping

from wmo_repo.shell import simple_commands

_INTERPRETER = re.compile(
    r"(python|pypy)[\d.]*|(ba|da|z)?sh|source|\.|node|tsx|ts-node|deno|bun|ruby|perl|php|lua|julia"
    r"|Rscript|java|pytest|run"
)
_WORKTREE = re.compile(r"^\$?\{?(worktree|(EVO|WMO)_WORKTREE)\}?(/|$)")


def from_root(folder: str, path: str) -> str:
    return posixpath.normpath(posixpath.join(folder, path))


class Reach:
    """The commands run the `programs`, whose shell scripts and makefiles run the `indirect` ones.

    `arguments` are the other files that any of them names, and `words` all that they say.
    """

    def __init__(self, files: Mapping[str, str], commands: Iterable[str], folder: str) -> None:
        self._files = files
        self.programs: set[str] = set()
        self.indirect: set[str] = set()
        self.arguments: set[str] = set()
        self.words: set[str] = set()
        self.runs_target = False
        self._npm_scripts: set[str] = set()
        for command in commands:
            self._follow(command, folder, self.programs)

    def _follow(self, script: str, folder: str, found: set[str]) -> None:
        for words in simple_commands(script):
            if words[0] == "cd" and words[1:]:
                folder = _resolve(words[1], folder)
            runs_next = True
            for before, word in zip(["", *words], words, strict=False):
                name = posixpath.basename(word).lstrip("@")
                self.words.add(name)
                self.runs_target |= runs_next and word == "{target}"
                path = _resolve(word.rpartition("=")[2].partition("::")[0], folder)
                if before == "-c":
                    self._follow(word, folder, found)
                elif before == "-m":
                    module = from_root(folder, word.replace(".", "/"))
                    self._run([f"{module}.py", f"{module}/__main__.py"], folder, found)
                elif runs_next and "=" not in word:
                    self._run([path], folder, found)
                elif path in self._files:
                    self.arguments.add(path)
                self._follow_runner(name, words, folder, found)
                if not (word.startswith("-") or "=" in word):
                    runs_next = bool(_INTERPRETER.fullmatch(name)) or before in ("-X", "-W")

    def _follow_runner(self, name: str, words: list[str], folder: str, found: set[str]) -> None:
        """A runner takes its commands from a file of its own."""
        if name == "make":
            names = ("Makefile", "makefile", "GNUmakefile")
            self._run([from_root(folder, makefile) for makefile in names], folder, found)
        elif name in ("npm", "pnpm", "yarn", "bun"):
            manifest = from_root(folder, "package.json")
            for script, text in _scripts(self._files.get(manifest, "")).items():
                if script in words and f"{manifest} {script}" not in self._npm_scripts:
                    self._npm_scripts.add(f"{manifest} {script}")
                    found.add(manifest)
                    self._follow(text, folder, found)

    def _run(self, paths: list[str], folder: str, found: set[str]) -> None:
        for path in paths:
            if path in self._files and path not in found:
                found.add(path)
                if path.endswith((".sh", "akefile")) or re.match(r"#!.*sh\b", self._files[path]):
                    self._follow(self._files[path], folder, self.indirect)


def _resolve(word: str, folder: str) -> str:
    rooted = _WORKTREE.sub("", word)
    return from_root(folder if rooted == word else "", rooted)


def _scripts(manifest: str) -> dict[str, str]:
    try:
        return {name: str(text) for name, text in json.loads(manifest)["scripts"].items()}
    except (ValueError, KeyError, TypeError, AttributeError):
        return {}
