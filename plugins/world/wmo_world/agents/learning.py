"""From system prompts to agents: divide them until each group fits one template."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field

from wmo_core import RecordedAgent
from wmo_world.agents.naming import names_of, placeholder
from wmo_world.agents.seen import SeenPrompt
from wmo_world.agents.splitting import split
from wmo_world.agents.templates import template_of, values_in


@dataclass
class _DraftAgent:
    """An agent's fixed parts, the name of each slot between them, and its prompts so far."""

    fixed: list[str]
    names: list[str]
    prompts: list[SeenPrompt] = field(default_factory=list)

    @property
    def traces(self) -> int:
        return sum(prompt.traces for prompt in self.prompts)

    @property
    def template(self) -> str:
        template = self.fixed[0]
        for name, following in zip(self.names, self.fixed[1:], strict=True):
            template += placeholder(name) + following
        return template

    def variables_in(self, text: str) -> dict[str, str] | None:
        """None if the text does not fit, or has two values for one name."""
        if not self.names:
            return {} if text == self.fixed[0] else None
        values = values_in(self.fixed, text)
        if values is None:
            return None
        variables: dict[str, str] = {}
        for name, value in zip(self.names, values, strict=True):
            if variables.setdefault(name, value) != value:
                return None
        return variables


def learn_agents(prompts: Sequence[SeenPrompt]) -> list[RecordedAgent]:
    """The agents that the prompts belong to, the commonest first.

    A prompt counts for the agent that `WorldInfo.variables_of` takes it for, whose template gives
    it back exactly. The order of the prompts makes no difference.
    """
    distinct = _distinct(prompts)
    drafts = _drafts([prompt for prompt in distinct if prompt.text])
    if empty := [prompt for prompt in distinct if not prompt.text]:
        if len(drafts) == 1 and not drafts[0].names:
            # The instrumentation left the only agent's prompt out of some traces.
            drafts[0].prompts += empty
            return [_agent(drafts[0])]
        drafts.append(_DraftAgent([""], [], empty))
    return [_agent(draft) for draft in _settled(drafts, distinct)]


def _distinct(prompts: Sequence[SeenPrompt]) -> list[SeenPrompt]:
    """Each text once, ordered by checksum, so that the first few are a fair sample."""
    by_text: dict[str, SeenPrompt] = {}
    for prompt in prompts:
        total = by_text.setdefault(prompt.text, SeenPrompt(prompt.text, traces=0))
        total.traces += prompt.traces
        total.tools.update(prompt.tools)

    def checksum(text: str) -> tuple[int, str]:
        return zlib.crc32(text.encode(errors="surrogatepass")), text

    return [by_text[text] for text in sorted(by_text, key=checksum)]


def _drafts(prompts: list[SeenPrompt]) -> list[_DraftAgent]:
    """Split the prompts again and again, until each group is one agent's."""
    drafts = []
    pending = [prompts] if prompts else []
    while pending:
        group = pending.pop()
        template = template_of([prompt.text for prompt in group])
        if parts := split(template, group):
            for indexes in parts:
                pending.append([group[index] for index in indexes])
        else:
            drafts.append(_DraftAgent(template.fixed, names_of(template), group))
    return drafts


def _settled(drafts: list[_DraftAgent], prompts: list[SeenPrompt]) -> list[_DraftAgent]:
    """The drafts, commonest first, each with the prompts that it fits best.

    Between templates with as much fixed text the order decides, and the order follows from the
    prompts. So both are redone until they agree: prompts only ever move to a commoner draft.
    """
    drafts = sorted(drafts, key=lambda draft: (-draft.traces, draft.fixed))
    while len(drafts) > 1:
        _assign(drafts, prompts)
        drafts = [draft for draft in drafts if draft.prompts]
        ordered = sorted(drafts, key=lambda draft: -draft.traces)
        if all(one is other for one, other in zip(ordered, drafts, strict=True)):
            break
        drafts = ordered
    return drafts


def _assign(drafts: list[_DraftAgent], prompts: list[SeenPrompt]) -> None:
    """Give each prompt to the first of the fitting drafts with the most fixed text."""
    ranked = sorted(drafts, key=lambda draft: -sum(map(len, draft.fixed)))
    # A draft without variables fits just one text, so it is looked up and not tried.
    rank_of_text: dict[str, int] = {}
    ranks_with_variables: list[int] = []
    for rank, draft in enumerate(ranked):
        draft.prompts = []
        if draft.names:
            ranks_with_variables.append(rank)
        else:
            rank_of_text[draft.fixed[0]] = rank
    for prompt in prompts:
        best = rank_of_text.get(prompt.text, len(ranked))
        for rank in ranks_with_variables:
            if rank > best:
                break
            draft = ranked[rank]
            opens_alike = prompt.text.startswith(draft.fixed[0])  # much quicker than a match
            if opens_alike and draft.variables_in(prompt.text) is not None:
                best = rank
        ranked[best].prompts.append(prompt)


def _agent(draft: _DraftAgent) -> RecordedAgent:
    commonest = max(draft.prompts, key=lambda prompt: prompt.traces)
    return RecordedAgent(
        template=draft.template,
        variables=draft.variables_in(commonest.text) or {},
        tools=sorted({tool for prompt in draft.prompts for tool in prompt.tools}),
        traces=draft.traces,
    )
