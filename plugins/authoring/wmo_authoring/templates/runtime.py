"""Play one task. Let the model's errors pass, so that an outage never becomes a score."""

from collections.abc import Sequence

from wmo_core import (
    Action,
    ChatRequest,
    Env,
    Episode,
    Harness,
    Message,
    Model,
    Step,
    Task,
    ToolSpec,
    tools_of,
)


class PlainLoop:
    def run(
        self, harness: Harness, task: Task, env: Env, *, tools: Sequence[ToolSpec], model: Model
    ) -> Episode:
        system = Message(role="system", content=harness.system_prompt)
        opening = [system, *task.history, Message(role="user", content=task.instruction)]
        episode = Episode()
        for _ in range(harness.config.max_turns):
            request = ChatRequest(
                messages=opening + episode.messages,
                tools=tools_of(harness, tools),
                temperature=harness.config.temperature,
                max_tokens=harness.config.max_output_tokens,
            )
            said = model.chat(request).message
            episode.messages.append(said)
            if not said.tool_calls:
                episode.answer = said.content
                return episode
            for call in said.tool_calls:
                seen = env.step(Action.of(call))
                episode.steps.append(Step(action=Action.of(call), observation=seen))
                result = Message(role="tool", content=seen.content, is_error=seen.is_error)
                result.tool_call_id = call.id
                episode.messages.append(result)
        episode.stop = "max_turns"
        return episode
