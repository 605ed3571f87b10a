"""A step as the rungs see it: a call, its result, and the values that tie it to other calls."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from hashlib import blake2b
from typing import Any

from wmo_core import Action, Observation, Step
from wmo_world.json_style import value_of

UNKNOWN, ASSUMED = "unknown", "assumed"

_FAILURE = re.compile(r"\s*((error|exception|failed|fatal)\b(?! ?(rate|count|log)))", re.I)
_PASSING = re.compile(
    r"timed? ?out|rate.?limit|too many requests|temporar|try again later|service unavailable"
    r"|bad gateway|connection (reset|refused|error)",
    re.I,
)
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_TOKEN = re.compile(r"[\w@#][\w@#.-]*")
_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_NAMING = frozenset(
    {"id", "ids", "uuid", "key", "keys", "name", "path", "file", "filename", "url", "email"}
    | {"sku", "isbn", "code", "number", "ref", "reference", "account", "user", "username", "slug"}
)


@dataclass(frozen=True)
class Call:
    action: Action
    observation: Observation

    @property
    def tool(self) -> str:
        return self.action.name or ""

    @property
    def result(self) -> str:
        return self.observation.content

    @cached_property
    def value(self) -> Any:
        """The result as a value, or else as text. It is shared, so it must not be changed."""
        return value_of(self.observation)

    @property
    def step(self) -> Step:
        return Step(action=self.action, observation=self.observation)

    @property
    def is_reliable(self) -> bool:
        """Whether the result is known in full, and is no passing fault such as a timeout."""
        if self.is_unsure or self.is_cut:
            return False
        return not (self.failed and _PASSING.search(self.result, 0, 300))

    @property
    def is_cut(self) -> bool:
        return bool(self.observation.metadata.get("cut"))

    @property
    def is_unsure(self) -> bool:
        """Whether the world gave no answer or assumed one. No exact answer may rest on either."""
        return self.observation.metadata.get("source") in (UNKNOWN, ASSUMED)

    @cached_property
    def failed(self) -> bool:
        """Whether the environment refused. A call with an unsure answer may have run."""
        return not self.is_unsure and is_failure(self.observation)

    @cached_property
    def key(self) -> bytes:
        return digest(self.action.key())

    @cached_property
    def outcome(self) -> bytes:
        """Equal for equal calls with equal results."""
        return digest(self.key, self.result)

    @cached_property
    def values(self) -> dict[str, set[str]]:
        """Each value in the arguments, with the fields that hold it. Free text gives its words."""
        found: dict[str, set[str]] = {}
        for field, value in leaves(self.action.arguments):
            text = str(value)
            for part in [text, *_TOKEN.findall(text)[:40]] if " " in text else [text]:
                found.setdefault(part, set()).add(field)
        return found

    @cached_property
    def names(self) -> dict[str, str]:
        """The values that seem to name a record, each with its field."""
        found = leaves(self.action.arguments)
        return {str(value): field for field, value in found if is_name(field, value)}


def calls_of(steps: Iterable[Step]) -> list[Call]:
    return [Call(step.action, step.observation) for step in steps]


def asking(action: Action) -> Call:
    """A call that has no result yet."""
    return Call(action, _PENDING)


_PENDING = Observation(content="", metadata={"source": UNKNOWN})


def is_failure(observation: Observation) -> bool:
    return observation.failed or _FAILURE.match(observation.content) is not None


def reads_as_failure(text: str) -> bool:
    return is_failure(Observation(content=text))


def digest(*parts: str | bytes) -> bytes:
    data = [p if isinstance(p, bytes) else p.encode("utf-8", "surrogatepass") for p in parts]
    return blake2b(b"\0".join(data), digest_size=12).digest()


def equal(one: Any, other: Any) -> bool:
    """Python's `==`, except that true is not 1."""
    if one != other or isinstance(one, bool) != isinstance(other, bool):
        return False
    if isinstance(one, dict):
        return all(equal(item, other[key]) for key, item in one.items())
    return not isinstance(one, list) or all(map(equal, one, other))


def leaves(value: Any, field: str = "") -> Iterator[tuple[str, str | int | float]]:
    """Every string and number inside a value, with the name of the field that holds it."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield from leaves(item, key)
    elif isinstance(value, list):
        for item in value:
            yield from leaves(item, field)
    elif isinstance(value, float):
        yield field, int(value) if value.is_integer() else value
    elif value not in (None, "") and not isinstance(value, bool):
        yield field, value


def mentions(text: str, value: str) -> bool:
    """Whether the value is in the text, and not only as a part of a longer word."""
    start = text.find(value)
    while start >= 0:
        end = start + len(value)
        if not (text[start - 1 : start].isalnum() or text[end : end + 1].isalnum()):
            return True
        start = text.find(value, end)
    return False


@lru_cache(4096)
def words(name: str) -> tuple[str, ...]:
    """The words of `get_user`, `getUser` or `users.get`."""
    return tuple(word.lower() for word in _WORD.findall(name))


def is_name(field: str, value: Any) -> bool:
    if not _NAMING.isdisjoint(words(field)[-1:]):
        return True
    if not isinstance(value, str) or " " in value or _DATE.match(value):
        return False
    return any(map(str.isdigit, value)) and any(map(str.isalpha, value))
