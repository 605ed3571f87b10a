"""Remember how each component was built, so that a fingerprint can be taken of it later."""

import weakref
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


class Recipes:
    """The recipes of the components that are still in use, of one context and its copies."""

    def __init__(self) -> None:
        # By the id of the component, since not every object can be a key.
        self._recipes: dict[int, Recipe] = {}
        self._references: dict[int, object] = {}

    def remember(self, built: object, recipe: Recipe) -> None:
        key = id(built)
        self._recipes[key] = recipe
        try:
            self._references[key] = weakref.ref(built, lambda _: self._forget(key))
        except TypeError:  # it has no weak references, and its id must not pass to another
            self._references[key] = built

    def of(self, built: object) -> Recipe | None:
        """None for an object that was not built here."""
        return self._recipes.get(id(built))

    def _forget(self, key: int) -> None:
        self._recipes.pop(key, None)
        self._references.pop(key, None)
