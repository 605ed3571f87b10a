"""Tell whether an episode has left anything behind. If it has not, its process can play another.

A fork costs several times what an episode does, in the pages that it has to copy. When in doubt,
the answer here is "something was left", and the next episode gets a new fork.
"""

import gc
import operator
import platform
import re
import sys
import threading
from collections.abc import Iterable
from functools import cached_property
from types import BuiltinFunctionType, FrameType, FunctionType, ModuleType
from typing import Any

from .events import is_a_write, listen
from .loading import Loaded


def _names(text: str) -> set[str]:
    return set(text.split())


_MOST_OBJECTS = 50_000
_IMMUTABLE_TYPE = 1 << 8
_VALUES = (str, bytes, int, float, complex, range, type(None), BuiltinFunctionType, ModuleType)
# Their objects hold connections, schemas, locks or constants, and nothing that a task said.
_TRUSTED_PACKAGES = _names("""
    _abc _contextvars _ssl anthropic dataclasses datetime decimal enum httpcore httpcore2
    httpx httpx2 inspect logging openai opentelemetry os pathlib pydantic pydantic_core re ssl types
    typing typing_extensions uuid weakref zoneinfo __future__
""")
_TRUSTED_TYPES = _names("""
    code ellipsis getset_descriptor member_descriptor method_descriptor wrapper_descriptor
    NotImplementedType lock RLock
""")
# Types written in C that show the collector all that they hold.
_TRANSPARENT_TYPES = _names("""
    object dict list tuple set frozenset cell method property classmethod staticmethod mappingproxy
    defaultdict OrderedDict deque partial _lru_cache_wrapper SimpleNamespace Generic
""")
_FRAMEWORKS = re.compile(r"(agents|pydantic_ai|langgraph|langchain\w*)\.")
_NOT_STATE = ("__builtins__", "__loader__", "__spec__")
_CHANGES = _names("""
    os.chdir os.fork os.link os.mkdir os.posix_spawn os.putenv os.remove os.rename os.rmdir
    os.symlink os.system sqlite3.connect subprocess.Popen
""")
_IDLE_THREADS = ("ThreadPoolExecutor", "asyncio_", "AnyIO worker", "wmo")


class Leftovers:
    """It is made just after the import, and notes all that the user's modules can reach."""

    def __init__(self, loaded: Loaded) -> None:
        self._loaded = loaded
        self._state = _State(loaded)
        self._has_changed_outside = False
        platform.platform()  # which clients call. It starts a process, but only the first time

    def watch(self) -> None:
        """From now on, a write to a file or a new process counts too."""
        sys.dont_write_bytecode = True
        listen([*_CHANGES, "open"], self._note)

    def were_left(self, new_modules: Iterable[str]) -> bool:
        if not self._state.is_visible or self._has_changed_outside or self._has_a_busy_thread():
            return True
        if any(self._loaded.is_own(sys.modules.get(name)) for name in new_modules):
            return True
        return self._state.has_changed

    def _note(self, event: str, details: tuple[Any, ...]) -> None:
        if is_a_write(event, details):
            self._has_changed_outside = True

    def _has_a_busy_thread(self) -> bool:
        others = [one for one in threading.enumerate() if one is not threading.current_thread()]
        frames = sys._current_frames()
        return any(
            not thread.name.startswith(_IDLE_THREADS)
            or self._runs_own_code(frames.get(thread.ident or 0))
            for thread in others
        )

    def _runs_own_code(self, frame: FrameType | None) -> bool:
        while frame:
            if frame.f_globals.get("__name__") in self._loaded.own_modules:
                return True
            frame = frame.f_back
        return False


class _State:
    """Every object that the user's modules reach, and that could hold state.

    A framework's objects fill caches as they are used, so only their public attributes count.
    It is not `visible` if something could hide its state, as a database's connection can.
    """

    def __init__(self, loaded: Loaded) -> None:
        modules = loaded.own_modules.values()
        self._holders: list[object] = [vars(module) for module in modules]
        self._of_frameworks: list[object] = []
        values = [v for one in modules for name, v in vars(one).items() if name not in _NOT_STATE]
        self.is_visible = self._gather(values, loaded)
        self._at_first = self._now()

    @property
    def has_changed(self) -> bool:
        now, at_first = self._now(), self._at_first
        return len(now) != len(at_first) or not all(map(operator.is_, now, at_first))

    def _now(self) -> list[object]:
        held = gc.get_referents(*self._holders)
        for thing in self._of_frameworks:
            held += [value for name, value in vars(thing).items() if _is_public(thing, name)]
        return held

    def _gather(self, waiting: list[object], loaded: Loaded) -> bool:
        seen = set(map(id, self._holders))
        while waiting:
            value = waiting.pop()
            if id(value) in seen or _is_trusted(value, loaded):
                continue
            seen.add(id(value))
            if len(seen) > _MOST_OBJECTS:
                return False
            if isinstance(value, FunctionType):  # whose other parts are its module's
                waiting += [
                    vars(value),
                    value.__closure__,
                    value.__defaults__,
                    value.__kwdefaults__,
                ]
            elif _hides_state(value):
                return False
            elif _is_a_frameworks(value, loaded):
                self._of_frameworks.append(value)
                private = getattr(value, "__pydantic_private__", None) or {}
                waiting += [*vars(value).values(), *private.values()]
            else:
                if type(value).__dictoffset__:
                    object.__getattribute__(value, "__dict__")  # Python makes it only when asked
                self._holders.append(value)
                waiting += gc.get_referents(value)
        return True


def _is_a_frameworks(value: object, loaded: Loaded) -> bool:
    module = str(type(value).__module__)
    is_plain = bool(type(value).__dictoffset__) and not isinstance(value, (dict, list, tuple, set))
    return is_plain and bool(_FRAMEWORKS.match(module)) and module not in loaded.own_modules


def _is_public(thing: object, name: str) -> bool:
    is_cached = isinstance(getattr(type(thing), name, None), cached_property)
    return not name.startswith("_") and not is_cached


def _is_trusted(value: object, loaded: Loaded) -> bool:
    kind = type(value)
    if issubclass(kind, type):
        return getattr(value, "__module__", "") not in loaded.own_modules
    if issubclass(kind, _VALUES) or kind.__name__ in _TRUSTED_TYPES:
        return True
    package = str(kind.__module__).partition(".")[0]
    return package in _TRUSTED_PACKAGES and kind.__name__ not in _TRANSPARENT_TYPES


def _hides_state(value: object) -> bool:
    if isinstance(value, type):
        return False
    return any(
        _is_written_in_c(base) and base.__name__ not in _TRANSPARENT_TYPES
        for base in type(value).__mro__
    )


def _is_written_in_c(kind: type) -> bool:
    makes_itself = isinstance(vars(kind).get("__new__"), BuiltinFunctionType)
    return makes_itself or bool(kind.__flags__ & _IMMUTABLE_TYPE)
