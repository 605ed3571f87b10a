"""`wmo providers verify`: one cheap call, with no retry, fallback or replay to hide a fault."""

from argparse import ArgumentParser, Namespace
from contextlib import suppress
from typing import Any

from wmo_core import (
    CandidateError,
    ChatRequest,
    Context,
    Message,
    Provider,
    Report,
    UsageError,
    WmoError,
)
from wmo_meter.account import Account
from wmo_meter.limits import Limits
from wmo_meter.line import Line
from wmo_meter.meter import CallMeter

PATIENCE = 120.0
PING = ChatRequest(messages=[Message(role="user", content="Say OK.")], max_tokens=16)


class VerifyCommand:
    def __init__(self, context: Context) -> None:
        self._context = context

    def configure(self, parser: ArgumentParser) -> None:
        parser.add_argument(
            "models", nargs="*", metavar="SPEC", help="PROVIDER:MODEL (those in wmo.toml)"
        )
        parser.add_argument("--model", metavar="SPEC", help="the same as naming it")

    def run(self, args: Namespace) -> Report:
        options: Any = self._context.settings.options("service", "meter", CallMeter.Options, {})
        named = [*args.models, args.model]
        wanted = named if any(named) else [*options.models.values(), options.fallback]
        if not any(wanted):
            raise UsageError("name a model, as in: wmo providers verify openai:gpt-5-mini")
        lines, results, status = [], [], 0
        for spec in filter(None, dict.fromkeys(wanted)):
            try:
                ok, detail = True, verify(self._context, spec, min(options.timeout, PATIENCE))
            except WmoError as error:
                ok, detail, status = False, str(error), max(status, error.exit_status)
                self._context.say(f"error: {error}")
            results.append({"model": spec, "ok": ok, "detail": detail})
            lines += [f"{spec} works: {detail}"] if ok else []
        return Report({"ok": not status, "models": results}, "\n".join(lines), status)


def verify(
    context: Context, spec: str, timeout: float = PATIENCE, provider: Provider | None = None
) -> str:
    """What the call cost. A failure is raised."""
    account = Account(context)
    limits = Limits(attempts=1, timeout=timeout)
    line = Line(spec, provider or context.create(Provider, spec), account, limits)
    # A reasoning model may spend the few tokens on thought, which still shows that it answers.
    with account.charging(None) as bill, suppress(CandidateError):
        line.chat(PING, "verify")
    return f"{bill}.".replace("1 model calls", "1 call")
