"""Which model a judge will get, so that its check can be looked up before anything is played."""

from wmo_core import Context, Meter, RoleModels, fits


def judge_model_beside(context: Context, agent_model: str | None) -> str | None:
    """The one that the settings give judges, or else the agent's."""
    meter = context.service(Meter) if context.registry.has("service", "meter") else None
    if not fits(meter, RoleModels):
        return agent_model
    return meter.assigned("judge") or agent_model or meter.assigned("agent")
