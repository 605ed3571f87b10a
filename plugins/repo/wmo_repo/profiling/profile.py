"""Sum sampled stacks by the repository's own files, functions and lines."""

import posixpath
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import TypeVar

from wmo_repo.profiling.stacks import Frame, Stack

Key = TypeVar("Key")
_SMALLEST_SHARE = 0.005
_LINE_CHARACTERS = 100


class Profile:
    """Time in a library goes to the repository's line that called it, which is what can change.

    A stack with none of the repository's files, such as the interpreter's start, is left out.
    """

    def __init__(self, stacks: Iterable[Stack], files: Mapping[str, str]) -> None:
        self._files = files
        self.seconds = 0.0
        self._own: dict[tuple[str, str], float] = defaultdict(float)
        self._total: dict[tuple[str, str], float] = defaultdict(float)
        self._lines: dict[Frame, float] = defaultdict(float)
        self._callees: dict[Frame, dict[str, float]] = defaultdict(lambda: defaultdict(float))
        for stack in stacks:
            self._add(stack)

    def hottest_files(self) -> list[str]:
        """By their own time, and then those that only call others."""
        own: dict[str, float] = defaultdict(float)
        for path, function in _largest(self._total):
            # Importing a file is seldom what a benchmark times.
            if function != "<module>":
                own[path] += self._own.get((path, function), 0)
        return _largest(own)

    def text(self, rows: int) -> str:
        functions = [
            f"{self._share(self._own.get(key, 0))} {self._share(self._total[key])}  {' '.join(key)}"
            for key in self._notable_functions()[:rows]
        ]
        lines = [self._line(frame) for frame in self._notable(self._lines)[:rows]]
        return "\n".join([" own total  function", *functions, "", " own  line", *lines])

    def _add(self, stack: Stack) -> None:
        inside = [frame for frame in stack.frames if frame.path in self._files]
        if not inside:
            return
        innermost, seconds = inside[0], stack.seconds
        self.seconds += seconds
        self._own[innermost.path, innermost.function] += seconds
        self._lines[innermost] += seconds
        for key in dict.fromkeys((frame.path, frame.function) for frame in inside):
            self._total[key] += seconds
        if depth := stack.frames.index(innermost):
            called = stack.frames[depth - 1]
            file = posixpath.basename(called.path.removesuffix("/__init__.py"))
            name = f"{file} {called.function}".strip()
            self._callees[innermost][name] += seconds

    def _notable_functions(self) -> list[tuple[str, str]]:
        return sorted(self._notable(self._total), key=lambda key: -self._own.get(key, 0))

    def _notable(self, seconds: Mapping[Key, float]) -> list[Key]:
        return [key for key in _largest(seconds) if seconds[key] >= _SMALLEST_SHARE * self.seconds]

    def _line(self, frame: Frame) -> str:
        source = self._files[frame.path].split("\n")[frame.line - 1 : frame.line]
        code = "".join(source).strip()[:_LINE_CHARACTERS]
        text = f"{self._share(self._lines[frame])}  {frame.path}:{frame.line}  {code}"
        callees = self._callees[frame]
        for name in _largest(callees)[:1]:
            if 2 * callees[name] >= self._lines[frame]:
                text += f"  [mostly in {name}]"
        return text

    def _share(self, seconds: float) -> str:
        return f"{seconds / self.seconds:4.0%}"


def _largest(seconds: Mapping[Key, float]) -> list[Key]:
    return sorted(seconds, key=lambda key: -seconds[key])
