"""The contracts of a runtime, a backend and a command."""

import json
from argparse import ArgumentParser
from collections.abc import Mapping, Sequence
from contextlib import ExitStack

from wmo_core import (
    Action,
    Backend,
    Candidate,
    Command,
    Context,
    Episode,
    Finished,
    Harness,
    InfrastructureError,
    Lease,
    Message,
    Report,
    Runtime,
)
from wmo_core.testing.fakes import ScriptedContext, ScriptedProvider
from wmo_core.testing.rules import ContractError, Options, built, expect, require, surviving
from wmo_core.testing.samples import FILES, TOOLS, TinyWorld, sample_candidate, sample_tasks


def check_runtime(
    component: object,
    *,
    files: Mapping[str, str] = FILES,
    options: Options = None,
    context: Context | None = None,
) -> None:
    """Play the harness in `files` on a sample task, with a scripted model."""
    runtime = built(Runtime, component, context or ScriptedContext(), options)
    harness, task, env = Harness.from_files(files), sample_tasks()[0], TinyWorld().env()
    task.history = [
        Message(role="user", content="I am Zoë."),
        Message(role="assistant", content="Hi."),
    ]
    call, result, answer = task.reference

    def play(model: ScriptedProvider) -> Episode:
        env.reset()
        return expect(runtime.run(harness, task, env, tools=TOOLS, model=model), Episode, "run")

    model = ScriptedProvider(call, answer)
    with surviving("run"):
        episode = play(model)
    heard = [message.content for request in model.requests for message in request.messages]
    for name, text in {
        "the harness's system prompt": harness.system_prompt,
        "the task's history": task.history[0].content,
        "the task's instruction": task.instruction,
        "the result of its call": result.content,
    }.items():
        require(any(text in content for content in heard), f"the model must be shown {name}.")
    made = [Action.of(call.tool_calls[0])]
    require(env.actions == made, "each call that the model makes must go to env.step, once.")
    require([step.action for step in episode.steps] == made, "episode.steps must hold each call.")
    require(episode.answer == answer.content, "episode.answer must be the model's last word.")

    most = harness.config.max_turns
    endless = ScriptedProvider(*[call] * (most + 1), ContractError("run must obey max_turns."))
    with surviving("run, with a model that never stops calling,"):
        require(play(endless).stop == "max_turns", 'an episode cut short has stop="max_turns".')
    try:
        play(ScriptedProvider(InfrastructureError("the model is down")))
    except InfrastructureError:
        return
    raise ContractError("run must let the model's errors pass, or they would become a score.")


def check_backend(
    component: object,
    *,
    candidate: Candidate | None = None,
    options: Options = None,
    context: Context | None = None,
) -> None:
    """Run POSIX shell commands in leases of `candidate`, two at a time."""
    context = context or ScriptedContext()
    backend = built(Backend, component, context, options)
    candidate = candidate or sample_candidate()
    with surviving("a lease"), ExitStack() as held:

        def lease() -> Lease:
            taken = backend.lease(candidate)
            held.callback(taken.release)
            return taken

        first = lease()
        _check_lease(first, candidate)
        require("made" not in _files(lease()), "a lease must not see the changes of another.")
        first.release()
        require("made" not in _files(lease()), "a lease must not see a released one's changes.")


def _files(lease: Lease, folder: str = ".") -> dict[str, bytes]:
    return expect(lease.fetch(folder, limit=1_000_000), dict, "fetch")


def _check_lease(lease: Lease, candidate: Candidate) -> None:
    for path, text in candidate.files.items():
        folder, _, name = path.rpartition("/")
        held = _files(lease, folder or ".").get(name) == text.encode("utf-8", "surrogateescape")
        require(held, f"the checkout must hold the candidate's {path}, and fetch must give it.")
    require(not _files(lease, "no/such"), "fetch must give nothing for a missing folder.")
    apart = not f"{lease.scratch}/".startswith(f"{lease.folder}/")
    require(
        apart and not _files(lease, lease.scratch), "scratch is outside the checkout, and empty."
    )

    word = "it's $HOME; Zoë"
    script = (
        'cat >made; cp made "$OUT/a"; cp made "$OUT/b"; printf %s "$WORD"; echo oops >&2; exit 3'
    )
    env = {"WORD": word, "OUT": lease.scratch}
    done = expect(lease.run(script, env=env, stdin="given", timeout=60), Finished, "run")
    require(done.exit_status == 3, f"run must give the exit status, 3, not {done.exit_status}.")
    require(done.stdout == word, f"run must pass env and give stdout, and gave {done.stdout!r}.")
    require("oops" in done.stderr, "run must give stderr.")
    require(_files(lease).get("made") == b"given", "run must pass stdin, and work in the checkout.")
    some = lease.fetch(lease.scratch, limit=2, skip=["b"])
    require(some == {"a": b"gi"}, f"fetch must obey limit and skip, and gave {some!r:.80}.")
    late = lease.run("sleep 20", env={}, timeout=0.3)
    require(late.exit_status is None, "a command past its timeout is killed: exit_status is None.")


def check_command(
    component: object,
    words: Sequence[str] = (),
    *,
    options: Options = None,
    context: Context | None = None,
) -> Report:
    """Run the command with these words, which must succeed, and return its report."""
    context = context or ScriptedContext()
    command = built(Command, component, context, options)
    parser = ArgumentParser("wmo", exit_on_error=False)
    parser.add_argument("--root", default=context.root)
    parser.add_argument("--json", action="store_true")
    parser.add_argument("--debug", action="store_true")
    with surviving("configure"):
        command.configure(parser)
        parser.format_help()
    with surviving(f"run, given {list(words)},"):
        report = expect(command.run(parser.parse_intermixed_args(words)), Report, "run")
    with surviving("writing the report's data as JSON"):
        json.dumps(report.data, allow_nan=False)
    require(isinstance(report.text, str), f"a report's text must be text: {report.text!r:.80}.")
    require(report.exit_status == 0, f"run ended with the exit status {report.exit_status}.")
    return report
