"""Results of tau2-bench: `tasks` and `simulations`, in one file or with a file for each run."""

import json
from collections.abc import Iterator, Sequence
from hashlib import sha256
from typing import Any

from wmo_core import Context, Decoder, Json, Source, Trace


class Tau2Reader:
    def __init__(self, context: Context) -> None:
        self._decode = context.service(Decoder)

    def recognises(self, source: Source) -> bool:
        return any(_is_results(row) or _is_simulation(row) for row in source.head())

    def read(self, sources: Sequence[Source]) -> Iterator[Trace]:
        tasks: dict[str, Json] = {}
        environment: Json = {}
        awaited: dict[str, Source] = {}  # runs that an index lists, and that have their own files
        found: set[str] = set()
        for source in sources:
            for record in source.records():
                runs = [record.value]
                if _is_results(results := record.value):
                    runs = []
                    with source.skipping(record.line):
                        runs = list(results.get("simulations") or [])
                        tasks = {str(task["id"]): task for task in results["tasks"]}
                        environment = results["info"].get("environment_info") or {}
                        awaited |= {e["id"]: source for e in results.get("simulation_index") or []}
                for run in runs:
                    with source.skipping(record.line):
                        found.add(run["id"])
                        if run.get("ticks") and not run["messages"]:
                            source.skip(record.line, "voice runs are not read")
                        else:
                            yield self._trace(run, tasks.get(str(run["task_id"]), {}), environment)
        for source in (source for id, source in awaited.items() if id not in found):
            source.skip(0, "a run is in the simulations folder: name the folder above that")

    def _trace(self, run: Json, task: Json, environment: Json) -> Trace:
        entries = [e for entry in run["messages"] for e in entry.get("tool_messages") or [entry]]
        definitions = (environment.get("tool_defs") or {}).values()
        metadata = {"trial": run.get("trial") or 0, **_ground_truth(task)}
        return Trace(
            trace_id=str(run["id"]),
            messages=self._decode.messages([e for e in entries if not _is_the_users_tool(e)]),
            system_prompt=run.get("policy") or environment.get("policy") or "",
            tools=self._decode.tools(
                [
                    {"name": d["name"], "description": d.get("doc"), "parameters": d.get("params")}
                    for d in definitions
                ]
            ),
            reward=(run.get("reward_info") or {}).get("reward"),
            task=metadata.get("instruction"),
            group=str(run["task_id"]),
            metadata=metadata,
        )


def _is_results(row: Any) -> bool:
    return (
        isinstance(row, dict)
        and {"info", "tasks"} <= row.keys()
        and ("simulations" in row or "simulation_index" in row)
    )


def _is_simulation(row: Any) -> bool:
    return isinstance(row, dict) and {"task_id", "termination_reason", "messages"} <= row.keys()


def _is_the_users_tool(entry: Json) -> bool:
    """In some domains the user has tools too. The agent sees neither those calls nor results."""
    if entry["role"] == "user":
        return bool(entry.get("tool_calls"))
    return bool(entry.get("requestor") == "user")


def _ground_truth(task: Json) -> Json:
    truth: Json = {}
    if start := task.get("initial_state"):
        truth["start"] = sha256(json.dumps(start, sort_keys=True).encode()).hexdigest()[:16]
    if brief := (task.get("user_scenario") or {}).get("instructions"):
        if isinstance(brief, dict):
            brief = "\n".join(str(text) for key, text in brief.items() if text and key != "domain")
        truth["instruction"] = brief
    if criteria := task.get("evaluation_criteria"):
        truth["expected_outputs"] = criteria.get("communicate_info") or []
        truth["expected_assertions"] = criteria.get("nl_assertions") or []
        if criteria.get("actions") is not None:
            truth["expected_calls"] = [
                _expected_call(action)
                for action in criteria["actions"]
                if action.get("requestor", "assistant") == "assistant"
            ]
    return truth


def _expected_call(action: Json) -> Json:
    call = {"name": action["name"], "arguments": action.get("arguments") or {}}
    if action.get("compare_args") is not None:
        call["compare"] = action["compare_args"]
    return call
