"""Follow shell commands, without running them, to the files that they run and name."""

import json
import posixpath
import re
from collections.abc import Iterable, Mapping

from wmo_repo.paths import from_root
from wmo_repo.shell import simple_commands

_INTERPRETER = re.compile(
    r"(python|pypy)[\d.]*|(ba|da|z)?sh|source|\.|node|tsx|ts-node|deno|bun|ruby|perl|php|lua|julia"
    r"|Rscript|java|pytest|run"
)
_PYTHON_FLAGS_WITH_A_VALUE = ("-X", "-W")
_MAKEFILES = ("Makefile", "makefile", "GNUmakefile")
_NPM_CLIENTS = ("npm", "pnpm", "yarn", "bun")
_WORKTREE = re.compile(r"^\$?\{?(worktree|(EVO|WMO)_WORKTREE)\}?(/|$)")


class CommandFiles:
    """The files of a repository that some shell commands use.

    Take `sh run.sh cases.json`, where run.sh says `python score.py`. Then run.sh is one of the
    `programs`, score.py is one of the `indirect_programs`, and cases.json one of the `arguments`.
    `words` has every word of the commands and their scripts, less its folder. `runs_target` says
    whether `{target}` stands where a program does.
    """

    def __init__(self, files: Mapping[str, str], commands: Iterable[str], folder: str) -> None:
        self.programs: set[str] = set()
        self.indirect_programs: set[str] = set()
        self.arguments: set[str] = set()
        self.words: set[str] = set()
        self.runs_target = False
        self._files = files
        self._npm_scripts_followed: set[str] = set()
        for command in commands:
            self._follow_script(command, folder, self.programs)

    def _follow_script(self, script: str, folder: str, programs: set[str]) -> None:
        """Add what a script runs in `folder` to `programs`, which is one of our two sets."""
        for words in simple_commands(script):
            if words[0] == "cd" and len(words) > 1:
                folder = _resolve(words[1], folder)
            self._follow_command(words, folder, programs)

    def _follow_command(self, words: list[str], folder: str, programs: set[str]) -> None:
        """A program is the first word, or the first after an interpreter, less flags and settings.

        In `N=1 python -u bench.py cases.json`, those are python and bench.py.
        """
        expects_program = True
        previous = ""
        for word in words:
            name = posixpath.basename(word).lstrip("@")  # a makefile's line may begin with @
            self.words.add(name)
            if expects_program and word == "{target}":
                self.runs_target = True

            path = _path_in(word, folder)
            if previous == "-c":
                self._follow_script(word, folder, programs)
            elif previous == "-m":
                module = from_root(folder, word.replace(".", "/"))
                self._add_program(f"{module}.py", folder, programs)
                self._add_program(f"{module}/__main__.py", folder, programs)
            elif expects_program and "=" not in word:
                self._add_program(path, folder, programs)
            elif path in self._files:
                self.arguments.add(path)

            if name == "make":
                for makefile in _MAKEFILES:
                    self._add_program(from_root(folder, makefile), folder, programs)
            elif name in _NPM_CLIENTS:
                self._follow_npm_scripts(words, folder, programs)

            is_flag_or_setting = word.startswith("-") or "=" in word
            if not is_flag_or_setting:
                is_interpreter = bool(_INTERPRETER.fullmatch(name))
                expects_program = is_interpreter or previous in _PYTHON_FLAGS_WITH_A_VALUE
            previous = word

    def _follow_npm_scripts(self, words: list[str], folder: str, programs: set[str]) -> None:
        """Follow each script of package.json that a command such as `npm run bench` names."""
        manifest = from_root(folder, "package.json")
        for name, script in _npm_scripts(self._files.get(manifest, "")).items():
            key = f"{manifest} {name}"
            if name in words and key not in self._npm_scripts_followed:
                self._npm_scripts_followed.add(key)
                programs.add(manifest)
                self._follow_script(script, folder, programs)

    def _add_program(self, path: str, folder: str, programs: set[str]) -> None:
        """Add a file if the repository has it. Follow it if it is a shell script or makefile."""
        if path not in self._files or path in programs:
            return
        programs.add(path)
        text = self._files[path]
        if path.endswith((".sh", "akefile")) or re.match(r"#!.*sh\b", text):
            self._follow_script(text, folder, self.indirect_programs)


def _path_in(word: str, folder: str) -> str:
    """The path that a word may name: `--data=cases.json` and `test_a.py::test_b` name one too."""
    value = word.rpartition("=")[2]
    return _resolve(value.partition("::")[0], folder)


def _resolve(path: str, folder: str) -> str:
    """The path from the root. It starts at `folder`, unless it begins with `{worktree}`."""
    if _WORKTREE.match(path):
        return from_root("", _WORKTREE.sub("", path))
    return from_root(folder, path)


def _npm_scripts(manifest: str) -> dict[str, str]:
    try:
        return {name: str(text) for name, text in json.loads(manifest)["scripts"].items()}
    except (ValueError, KeyError, TypeError, AttributeError):
        return {}
