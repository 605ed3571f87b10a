"""The ladder: a call goes down the rungs, and is `unknown` if every one of them passes it on.

`recorded` (recorded.py) passes a call on when
- no trace made it after the same writes, counting only those that could touch it;
- its tool's results vary, and too few traces agree on this one;
- only another trace made it, and the answer may belong to that trace's user or day.

`rule` (`derive` in rules/reasoner.py) passes it on when
- it is a message, or its tool has no rule;
- it needs a record that an earlier write has changed in a way that is not known;
- its inputs are unlike those that the rules were verified on, or two rules disagree.

`program` (programs/rung.py) passes it on when
- no function was kept for its tool, as in any world that was built without a model;
- an earlier write was `unknown` or `assumed`, or the function fails or gives no result.

`assumed` (assumed/rung.py) passes it on when
- it is a message, names no tool of this world, or runs a program or SQL that is new;
- it is a read (assumed/reads.py) of a clock, of a record that an `unknown` write has touched, or
  of one for which nothing that the traces saw can stand;
- it is a write (assumed/writes.py) that breaks its schema, might be refused, or names a record or
  a value that is in no task, prompt or result.

`model` (model/rung.py) passes it on when the world has no model or no such tool, or when the
model's reply is cut short or twice lacks the form of the tool's results.

A write that is `unknown` may still have happened. So the cause of an `unknown` read is often an
earlier `unknown` write in its episode.
"""

from collections.abc import Mapping, Sequence

from wmo_core import Action, Observation, Session, Simulator, ToolSpec, suggest
from wmo_world.calls import UNKNOWN

# Evidence comes first and guesses last. Other plugins' rungs have the rank 0.
_RANKS = {"recorded": -2, "rule": -1, "program": 1, "assumed": 2, "model": 3}
# The rungs that are learned from the traces alone, and so at no cost.
FREE_RUNGS = ("recorded", "rule", "assumed", "model")


def in_default_order(rungs: Mapping[str, Simulator]) -> dict[str, Simulator]:
    names = sorted(rungs, key=lambda name: _RANKS.get(name, 0))
    return {name: rungs[name] for name in names}


def first_answer(
    rungs: Mapping[str, Simulator], tools: Sequence[ToolSpec], action: Action, session: Session
) -> Observation:
    """The answer of the first rung that has one, or else `unknown`."""
    for name, rung in rungs.items():
        observation = rung.answer(action, session)
        if observation is not None:
            return _with_source(observation, name)
    return _unknown(action, tools)


def _with_source(observation: Observation, rung: str) -> Observation:
    """Name the rung on its answer, and flag a result such as `{"error": "…"}` as an error."""
    # A rung that repeats another's answer leaves that one's name on it.
    metadata = {"source": rung} | observation.metadata
    is_an_object = observation.content.lstrip().startswith("{")
    is_error = observation.is_error or (is_an_object and observation.failed)
    return observation.model_copy(update={"metadata": metadata, "is_error": is_error})


def _unknown(action: Action, tools: Sequence[ToolSpec]) -> Observation:
    names = [tool.name for tool in tools]
    if action.name and action.name not in names:
        text = f'Error: there is no tool "{action.name}". {suggest(action.name, names)}'
    else:
        text = "Error: the simulated environment does not know the result of this call."
    return Observation(content=text, is_error=True, metadata={"source": UNKNOWN})
