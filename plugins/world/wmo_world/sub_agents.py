"""A sub-agent's calls, as steps of the conversation that it worked for."""

from collections.abc import Collection, Sequence

from wmo_core import Action, InnerCall, Observation, Step, Trace, calls_in


def with_inner_steps(trace: Trace) -> Trace:
    """The trace as a world keeps it, so that each call is evidence just once.

    A sub-agent's steps move to its caller's trace, where each stands before the call that ran it.
    """
    if trace.called_by:
        return trace.model_copy(update={"steps": []})
    if not any(message.inner_calls for message in trace.messages):
        return trace
    results = [result for _, result in calls_in(trace.messages) if result is not None]
    if len(results) != len(trace.steps):  # it has them already
        return trace
    steps = []
    for step, result in zip(trace.steps, results, strict=True):
        steps += [_as_a_step(inner, step.task) for inner in result.inner_calls or ()]
        steps.append(step)
    return trace.model_copy(update={"steps": steps})


def _as_a_step(inner: InnerCall, task: str | None) -> Step:
    metadata = {"cut": True} if inner.cut else {}
    seen = Observation(content=inner.result, is_error=inner.is_error, metadata=metadata)
    return Step(action=Action.of(inner.call), observation=seen, task=task)


def inner_actions(
    trace: Trace, step: Step, history: Sequence[Step], free_text: Collection[str]
) -> list[Action]:
    """What the trace's sub-agent did for the call of this step, unless the episode just has.

    Of several calls that differ only in their words, the one with this result is meant, or else
    the next in turn.
    """
    wanted = step.action.without(free_text).key()

    def is_alike(action: Action) -> bool:
        return action.name == step.action.name and action.without(free_text).key() == wanted

    pairs = calls_in(trace.messages)
    results = [result for call, result in pairs if result and is_alike(Action.of(call))]
    if not results:
        return []
    same = [result for result in results if result.content == step.observation.content]
    times_asked = sum(is_alike(earlier.action) for earlier in history)
    result = same[0] if len(same) == 1 else results[min(times_asked, len(results) - 1)]
    actions = [Action.of(inner.call) for inner in result.inner_calls or ()]
    just_made = [earlier.action for earlier in history[-len(actions) :]]
    return [] if just_made == actions else actions
