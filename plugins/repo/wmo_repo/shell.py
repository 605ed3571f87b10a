"""Read and fill in the user's shell commands."""

import re
import shlex
from collections.abc import Iterator, Mapping
from pathlib import Path

# A placeholder, a shell variable in braces, the start of a substitution, or else one character.
_TOKEN = re.compile(r"\$?\{\w+\}|\$\(|.", re.DOTALL)
_WHOLE_PATH = re.compile(
    r"""(?<![\w./}~-])(\{repository\}|\$HOME|~|(?=/\w))((?:/[^\s'":;&|()<>,`]*)?)"""
)
_QUOTED_PATH = re.compile(r"""(['"])(/[^'"\n]+)\1""")
_CLOSER = {"'": "'", '"': '"', "(": ")", "$(": ")"}


def fill(command: str, paths: Mapping[str, str]) -> str:
    """Replace each `{name}` with its path, quoted to suit the quotes that it stands in."""
    filled = []
    openers = [""]  # the quotes and brackets that are open, the innermost last
    escaped = False
    for token in _TOKEN.findall(command):
        inside = openers[-1]
        if escaped:
            escaped = False
        elif token.startswith("{") and token[1:-1] in paths:
            token = _quote(paths[token[1:-1]], inside)
        elif token == _CLOSER.get(inside):
            openers.pop()
        elif token == "\\" and inside != "'":
            escaped = True
        elif _opens(token, inside):
            openers.append(token)
        filled.append(token)
    return "".join(filled)


def _opens(token: str, inside: str) -> bool:
    """Nothing opens inside single quotes, and only a substitution does inside double ones."""
    if inside == "'":
        return False
    if inside == '"':
        return token == "$("
    return token in _CLOSER


def _quote(path: str, inside: str) -> str:
    if inside == "'":
        return path.replace("'", "'\\''")
    if inside == '"':
        return re.sub(r'([$`"\\])', r"\\\1", path)
    return shlex.quote(path)


def simple_commands(script: str) -> Iterator[list[str]]:
    """The words of each command in a script, as well as they can be told without running it."""
    for line in script.replace("\\\n", " ").splitlines():
        lexer = shlex.shlex(line, posix=True, punctuation_chars=";&|()")
        lexer.whitespace_split = True
        try:
            tokens = list(lexer)
        except ValueError:  # a quotation that goes on in the next line
            tokens = line.split()
        words: list[str] = []
        for token in [*tokens, ";"]:
            if token.strip(";&|()"):
                words.append(token)
            elif words:
                yield words
                words = []


def whole_paths(text: str, repository: Path) -> list[str]:
    """The absolute paths that a command or a program seems to name."""
    starts = {"{repository}": repository, "$HOME": Path.home(), "~": Path.home(), "": ""}
    found = [f"{starts[start]}{rest}" for start, rest in _WHOLE_PATH.findall(text)]
    return found + [path for _, path in _QUOTED_PATH.findall(text)]
