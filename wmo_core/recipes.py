"""Remember how each component was built, so that a fingerprint can be taken of it later."""

import weakref
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from wmo_core.hooks import Component

# The kinds of component that can change the score of whatever creates them.
MEASURING_KINDS = ("benchmark", "judge", "provider", "runtime")


@dataclass
class Parts:
    """What one context has given out: the last component of each kind and spec, and the models."""

    components: dict[tuple[str, str], object] = field(default_factory=dict)
    models: dict[tuple[str, str | None], object] = field(default_factory=dict)  # by role and spec

    def snapshot(self) -> "Parts":
        return Parts(dict(self.components), dict(self.models))


@dataclass(frozen=True)
class Recipe:
    """What one component was built from.

    `parts` grows as the component asks for more, and `first_parts` is what its constructor took.
    """

    kind: str
    component: Component
    arg: str
    options: Any
    parts: Parts
    first_parts: Parts


# By the id of the component, since not every object can be a key.
_recipes: dict[int, Recipe] = {}


def remember(built: object, recipe: Recipe) -> None:
    """Keep a recipe for as long as its component lives."""
    if id(built) not in _recipes:
        with suppress(TypeError):  # an object with slots may have no weak references
            weakref.finalize(built, _recipes.pop, id(built), None).atexit = False
    _recipes[id(built)] = recipe


def recipe_of(built: object) -> Recipe | None:
    """None for an object that no context has built."""
    return _recipes.get(id(built))
