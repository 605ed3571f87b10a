"""What agents are learned from."""

from dataclasses import dataclass, field


@dataclass
class SeenPrompt:
    """One distinct system prompt, how many traces had it, and the names of their tools."""

    text: str
    traces: int = 1
    tools: set[str] = field(default_factory=set)
