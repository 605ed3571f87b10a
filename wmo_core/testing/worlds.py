"""The contract of a simulator."""

from itertools import islice

from wmo_core import Action, Context, Observation, Session, Simulator, ToolCall, World
from wmo_core.testing.fakes import ScriptedContext
from wmo_core.testing.rules import Options, at_once, built, expect, leaving, require, surviving
from wmo_core.testing.samples import TinyWorld


def check_simulator(
    component: object,
    *,
    world: World | None = None,
    action: Action | None = None,
    options: Options = None,
    context: Context | None = None,
) -> None:
    """Having learned `world`, the simulator must answer `action`, or else one of its calls."""
    context = context or ScriptedContext()
    world = world or TinyWorld(context.model() if isinstance(context, ScriptedContext) else None)
    folder = context.folder("sample", "simulator")
    with surviving("learn"):
        built(Simulator, component, context, options).learn(world, folder)
    simulator = built(Simulator, component, context, options)
    with surviving("load, in a new instance,"):
        simulator.load(world, folder)
    recorded = (step.action for trace in world.traces() for step in trace.steps)
    actions = [action] if action else list(islice(recorded, 8))
    answered = [one for one in actions if _answer(simulator, one) is not None]
    require(
        answered,
        "answer gave None for every call. A new instance has only what learn saved. "
        "If these calls are not its own, pass a world= or an action= that is.",
    )
    _answer(simulator, Action.of(ToolCall(name="no_such_tool", arguments={"odd": [None]})))
    _answer(simulator, Action.of(ToolCall(name=answered[0].name or "")))
    at_once(lambda: _answer(simulator, answered[0]), "answer")


def _answer(simulator: Simulator, action: Action) -> Observation | None:
    session = Session(id="sample")
    with (
        surviving(f"answer, given {action.name}({action.arguments}),"),
        leaving((action, session), "answer", "session or action"),
    ):
        given = simulator.answer(action, session)
    return None if given is None else expect(given, Observation, "answer")
