"""Give one outcome for each task: a score, or an error with its owner, never both."""

from collections.abc import Iterator, Sequence

from wmo_core import Candidate, Outcome, Task


class CoverageBenchmark:
    def run(self, candidate: Candidate, tasks: Sequence[Task]) -> Iterator[Outcome]:
        text = "\n".join(candidate.files.values())
        for task in tasks:
            tools = {call.name for call in task.expected or []}
            missing = sorted(tool for tool in tools if tool not in text)
            # Yield each outcome as soon as it is known, so that wmo can save it.
            yield Outcome(
                task_id=task.task_id,
                score=1 - len(missing) / max(len(tools), 1),
                reason=f"never mentions {', '.join(missing)}" if missing else "",
            )
