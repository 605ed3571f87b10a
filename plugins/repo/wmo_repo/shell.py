"""Read and fill in the user's shell commands."""

import re
import shlex
from collections.abc import Iterator, Mapping

_PIECE = re.compile(r"\$?\{\w+\}|\$\(|.", re.DOTALL)


def fill(command: str, paths: Mapping[str, str]) -> str:
    """Replace each `{name}` with its path, quoted to suit the quotes that it stands in."""
    filled, open_ = [], [""]
    escaped = False
    for piece in _PIECE.findall(command):
        inside = open_[-1]
        if escaped:
            escaped = False
        elif piece.startswith("{") and piece[1:-1] in paths:
            piece = _quote(paths[piece[1:-1]], inside)
        elif piece == {"$(": ")", "(": ")"}.get(inside, inside):
            open_.pop()
        elif inside != "'" and piece == "\\":
            escaped = True
        elif inside != "'" and (piece == "$(" or (inside != '"' and piece in ("'", '"', "("))):
            open_.append(piece)
        filled.append(piece)
    return "".join(filled)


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
