"""What `wmo build` and `wmo show` say of a world's traces and agents."""

from dataclasses import asdict
from os.path import commonprefix

from wmo_core import Audits, Context, Json, UsageError, World, WorldInfo, table
from wmo_world.tool_names import described_effect

_SHOWN_AGENTS = 10
_PROMPT_WIDTH = 70


def headline(info: WorldInfo) -> str:
    return f"{info.name}: {info.traces:,} traces, {info.steps:,} steps, {len(info.tools)} tools."


def tools_text(info: WorldInfo) -> str:
    rows = [(tool.name, tool.effect, f"{info.calls.get(tool.name, 0):,}") for tool in info.tools]
    lines = [table([("tool", "effect", "calls"), *rows])] if rows else []
    reads = [tool for tool in info.tools if tool.effect == "read"]
    unsure = [tool.name for tool in reads if described_effect(tool) != "read"]
    if unsure:
        lines.append(
            f"Check that these change nothing, since their names do not say: {', '.join(unsure)}. "
            'A write goes in wmo.toml, under [service.worlds]: effects = { TOOL = "write" }'
        )
    if info.free_text:
        lines.append(f"Free text, which is not compared: {', '.join(info.free_text)}.")
    if info.unordered:
        lines.append(f"Lists in any order: {', '.join(info.unordered)}.")
    return "\n".join(lines)


def labels_of(context: Context, world: World) -> tuple[Json, str]:
    """How many traces passed, failed and have no label, as data and as text."""
    try:
        audits = context.service(Audits)
    except UsageError:  # a world is of use without the plugin that keeps labels
        return {}, ""
    counts = audits.labels(world)
    text = f"Traces: {counts}."
    if counts.unlabelled:
        text += f" To label them: wmo audit {world.name} --judge FILE.py:NAME"
    return asdict(counts), text


def agents_text(info: WorldInfo) -> str:
    lines = []
    if len(info.agents) > 1:
        shown = [n for n in range(len(info.agents)) if n < _SHOWN_AGENTS or n == info.agent]
        rows = [(n + 1, f"{info.agents[n].traces:,}", _description(info, n)) for n in shown]
        lines += [
            f"The traces hold {len(info.agents):,} different agents. Number {info.agent + 1} is "
            "default, and only its traces give tasks.",
            table([("agent", "traces", "prompt"), *rows]),
            f"To pick another: wmo build --add --name {info.name} --agent NUMBER",
        ]
    if variables := info.recorded_agent.variables:
        values = [
            (f"  {{{{{name}}}}}", f"such as {_clipped(value)}") for name, value in variables.items()
        ]
        lines += [
            "Each task fills these variables of the prompt:",
            table(values),
            f"To rename one: wmo build --add --name {info.name} --variable OLD=NEW",
        ]
    return "\n".join(lines)


def _description(info: WorldInfo, index: int) -> str:
    prompt = _what_sets_apart(info, index)
    return f"(a sub-agent) {prompt}" if index in info.sub_agents else prompt


def _what_sets_apart(info: WorldInfo, index: int) -> str:
    """The agent's prompt, from a little before it parts from the nearest other."""
    template = info.agents[index].template
    others = [agent.template for n, agent in enumerate(info.agents[:_SHOWN_AGENTS]) if n != index]
    shared = max(len(commonprefix([template, other])) for other in others)
    start = max(0, shared - _PROMPT_WIDTH // 3)
    if start:
        return "…" + _clipped(template[start:])
    return _clipped(template) or "(none)"


def _clipped(text: str) -> str:
    return text if len(text) <= _PROMPT_WIDTH else f"{text[:_PROMPT_WIDTH]}…"
