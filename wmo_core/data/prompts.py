"""A system prompt with placeholders, and the recorded agent that it belongs to."""

import re
from collections.abc import Collection, Mapping

from pydantic import BaseModel

_PLACEHOLDER = re.compile(r"\{\{(\w+)\}\}")


def fill_prompt(template: str, variables: Mapping[str, str]) -> str:
    """The template with each `{{name}}` of a variable replaced by its value.

    Other braces stay as they are, and a value is never searched for placeholders itself.
    """
    return _PLACEHOLDER.sub(lambda found: variables.get(found[1], found[0]), template)


def placeholders_in(template: str, names: Collection[str]) -> list[str]:
    """Those of the names that the template has a placeholder for, in its order."""
    return [name for name in dict.fromkeys(_PLACEHOLDER.findall(template)) if name in names]


class RecordedAgent(BaseModel):
    """One agent of a world's traces: the template of its system prompts, and its tools' names.

    `variables` maps each placeholder to its value in the agent's commonest prompt.
    """

    template: str = ""
    variables: dict[str, str] = {}
    tools: list[str] = []
    traces: int = 0

    @property
    def fixed_parts(self) -> list[str]:
        """The text before, between and after the placeholders."""
        return self._pieces()[::2]

    def variables_in(self, prompt: str) -> dict[str, str] | None:
        """The values that make this prompt from the template, or None if none do."""
        pieces = self._pieces()
        fixed, names = pieces[::2], pieces[1::2]
        if not names:
            return {} if prompt == self.template else None
        opening, *separators, closing = fixed
        rest = prompt.removeprefix(opening)
        if not prompt.startswith(opening) or not rest.endswith(closing):
            return None
        rest = rest.removesuffix(closing)
        values = []
        for separator in separators:
            place = rest.find(separator)
            if place < 0:
                return None
            values.append(rest[:place])
            rest = rest[place + len(separator) :]
        variables = dict(zip(names, [*values, rest], strict=True))
        # A placeholder that stands twice must have had one value.
        return variables if fill_prompt(self.template, variables) == prompt else None

    def _pieces(self) -> list[str]:
        """Fixed text and variables' names in turn: `Hi {{user}}.` gives `Hi `, `user` and `.`."""
        if not self.variables:
            return [self.template]
        names = "|".join(map(re.escape, self.variables))
        return re.split(rf"\{{\{{({names})\}}\}}", self.template)
