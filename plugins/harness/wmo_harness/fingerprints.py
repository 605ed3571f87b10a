"""Say what an episode's score depends on, besides its harness and its task."""

from contextlib import suppress

from wmo_core import (
    Audits,
    Context,
    Fingerprinted,
    Fingerprints,
    Judge,
    OwnAgent,
    UsageError,
    World,
    WorldInfo,
    Worlds,
    fits,
)
from wmo_harness.player import Player, PlayOptions

_TOLD_BY_A_WORLD = {"tools", "agents", "agent", "free_text", "unordered"}


def fingerprints_of_play(context: Context, options: PlayOptions, player: Player) -> Fingerprints:
    """`context` is the one that the player was built with."""
    prints = Fingerprints(context)
    add_environment(context, prints, options, player)
    _add_judges(context, prints, options, player.world)
    prints.add_model("agent", options.model)
    prints.add_model("user", options.user_model)
    if options.agent:
        _add_own_agent(prints, options.agent)
    else:
        prints.add_every("runtime")
    prints.add("the time limit", options.timeout)
    prints.add("the most turns of the user", options.max_user_turns)
    return prints


def _add_own_agent(prints: Fingerprints, agent: OwnAgent) -> None:
    prints.add_every("framework")
    prints.add("the agent's Python", agent.python)
    prints.add("the tools that really run", [sorted(agent.live), sorted(agent.delegate)])
    for path in agent.link:
        prints.add_path(f"the linked {path.name}", path)


def add_environment(
    context: Context, prints: Fingerprints, options: PlayOptions, player: Player
) -> None:
    """What answers the agent's calls: a real environment, or else the world."""
    world = player.world
    if options.env:
        name = f"the environment {options.env.rpartition('/')[2]}"
        prints.add_code(name, options.env)
        prints.add(name, list(player.environments.tools))
    if world is None:
        return
    name = f"the world {world.name}"
    if options.env:  # then the world answers no call
        prints.add(name, WorldInfo.of(world).model_dump(include=_TOLD_BY_A_WORLD))
    elif fits(world, Fingerprinted):
        prints.add_all(world.fingerprints())
    else:
        prints.add(name, _content_of(context, world))
        prints.add_component(context.service(Worlds))
        if spec := WorldInfo.of(world).model:
            prints.add_model("world", spec)


def _content_of(context: Context, world: World) -> dict[str, str]:
    """All that another plugin's world shows of itself, a trace at a time."""
    prints = Fingerprints(context)
    prints.add("about", [WorldInfo.of(world).model_dump(include=_TOLD_BY_A_WORLD)])
    prints.add("about", world.system_prompt)
    for number, trace in enumerate(world.traces(messages=False)):
        prints.add(f"trace {number}", trace)
    return prints.result()


def _add_judges(
    context: Context, prints: Fingerprints, options: PlayOptions, world: World | None
) -> None:
    specs = options.judge or ["auto"]
    prints.add_created(Judge, specs[0] if len(specs) == 1 else "all")
    if world is not None:
        with suppress(UsageError):  # without that service, no task can be an audited one
            _add_audit(context, prints, options, world)


def _add_audit(context: Context, prints: Fingerprints, options: PlayOptions, world: World) -> None:
    audits = context.service(Audits)
    judge = audits.judge(world, options.judge)
    if fits(judge, Fingerprinted):
        prints.add_all(judge.fingerprints())
    else:
        prints.add_component(audits)
        prints.add("the world's labels", audits.labels(world))
