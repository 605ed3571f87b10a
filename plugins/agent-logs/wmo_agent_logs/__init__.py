"""Read traces from the logs of coding agents."""

from wmo_core import Component, hookimpl

WMO_API = 1


@hookimpl
def wmo_readers() -> list[Component]:
    return [
        Component("claude-code", "wmo_agent_logs.claude_code:ClaudeCode", "Claude Code sessions."),
        Component("codex", "wmo_agent_logs.codex:Codex", "Codex rollouts and exec events."),
        Component("pi", "wmo_agent_logs.pi:Pi", "Sessions of the pi coding agent."),
        Component("atif", "wmo_agent_logs.atif:Atif", "Agent Trajectory Interchange Format."),
        Component("swe-agent", "wmo_agent_logs.swe_agent:SweAgent", "SWE-agent trajectories."),
        Component(
            "mini-swe-agent", "wmo_agent_logs.mini:MiniSweAgent", "mini-swe-agent trajectories."
        ),
    ]
