"""The names of first-party plugins that are now parts of another.

Each still means the components that it had: in `disabled`, in `PLUGIN/NAME` and in `plugin show`.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class FormerPlugin:
    """A released plugin `name`, whose `components`, by kind, are now in the plugin `home`."""

    name: str
    home: str
    components: Mapping[str, Sequence[str]]

    @property
    def names(self) -> tuple[str, str]:
        """Its own name, and its package's."""
        return self.name, f"wmo-{self.name}"

    def had(self, kind: str, component: str) -> bool:
        return component in self.components.get(kind, ())


FORMER_PLUGINS = [
    FormerPlugin(
        "ingest",
        "traces",
        {"reader": ["wmo"], "command": ["ingest"], "service": ["ingest", "decoder"]},
    ),
    FormerPlugin(
        "chat-logs", "traces", {"reader": ["openai-chat", "openai-responses", "anthropic-messages"]}
    ),
    FormerPlugin(
        "agent-logs",
        "traces",
        {"reader": ["claude-code", "codex", "pi", "atif", "swe-agent", "mini-swe-agent"]},
    ),
    FormerPlugin("eval-logs", "traces", {"reader": ["inspect", "tau-bench", "tau2"]}),
    FormerPlugin(
        "spans",
        "traces",
        {
            "reader": [
                "otlp",
                "otel-spans",
                "jaeger",
                "langfuse",
                "langsmith",
                "mlflow",
                "braintrust",
                "mastra",
                "posthog",
            ]
        },
    ),
    FormerPlugin("programs", "world", {"simulator": ["program"]}),
    FormerPlugin("play", "world", {"command": ["list", "play"], "service": ["sessions"]}),
    # Never a plugin. But a user who disables `tasks` to put in their own `Tasks` still needs it.
    FormerPlugin("audits", "tasks", {"service": ["audits"]}),
    FormerPlugin("sandbox", "harness", {"service": ["sandbox"]}),
    FormerPlugin("pi", "harness", {"runtime": ["pi-node"], "command": ["pi install"]}),
    FormerPlugin("projects", "harness", {"service": ["projects"]}),
    FormerPlugin("instrument", "repo", {"command": ["instrument", "skills install"]}),
    FormerPlugin("discover", "repo", {"command": ["discover"]}),
    FormerPlugin("examples", "search", {"proposer": ["examples"]}),
    FormerPlugin("command-proposer", "search", {"proposer": ["command"]}),
    FormerPlugin("http", "providers", {"service": ["http"]}),
    FormerPlugin("openai", "providers", {"provider": ["openai", "openai_responses", "azure"]}),
    FormerPlugin("anthropic", "providers", {"provider": ["anthropic"]}),
    FormerPlugin("bedrock", "providers", {"provider": ["bedrock"]}),
    FormerPlugin("prices", "meter", {"receipts": ["prices"], "command": ["receipts"]}),
    FormerPlugin("ledger", "store", {"receipts": ["ledger"], "service": ["ledger"]}),
    FormerPlugin(
        "candidates", "store", {"backend": ["worktree", "pool"], "service": ["candidates"]}
    ),
    FormerPlugin(
        "env", "store", {"command": ["env load", "env show", "env clear"], "service": ["variables"]}
    ),
    FormerPlugin(
        "backends",
        "remote",
        {
            "backend": ["ssh"],
            "command": [
                "backend list",
                "backend check",
                "backend set",
                "backend show",
                "backend gc",
            ],
            "service": ["fleets"],
        },
    ),
    FormerPlugin("worker", "remote", {"backend": ["manual"], "command": ["worker"]}),
    FormerPlugin("dask", "remote", {"backend": ["dask"]}),
    FormerPlugin("clouds", "remote", {"backend": ["modal", "e2b", "daytona", "aws", "azure"]}),
    FormerPlugin("mcp", "serve", {"command": ["mcp"]}),
    FormerPlugin("search", "harness", {"command": ["optimize harness"], "subject": ["harness"]}),
    FormerPlugin("search", "world", {"command": ["optimize world"], "subject": ["prompt"]}),
]

# These were released before they took in other plugins. So disabling one switches off what it
# switched off then, and leaves on what it has taken in.
RELEASED_BEFORE_THEIR_PARTS = {"world", "tasks", "harness", "repo", "search", "meter", "serve"}
