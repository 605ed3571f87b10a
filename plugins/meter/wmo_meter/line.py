"""The way to one model: a place in the throttle, then attempts, each reserved and on a receipt."""

import time
from functools import partial

import stamina
from stamina import instrumentation
from stamina.exceptions import TryAgain

from wmo_core import (
    ChatReply,
    ChatRequest,
    InfrastructureError,
    LostReplyError,
    Provider,
    Receipt,
    Usage,
)
from wmo_meter.account import Account
from wmo_meter.attempt import attempt
from wmo_meter.budget import Ceiling
from wmo_meter.limits import Limits
from wmo_meter.throttle import Throttle

OPERATION = "wmo model call"
LONGEST_RETRY_AFTER = 300.0
ATTEMPTS_WHILE_DOWN = 2
MOST_TIMEOUTS = 2  # each takes minutes, and may be billed


class Line:
    def __init__(self, spec: str, provider: Provider, account: Account, limits: Limits) -> None:
        self.spec = spec
        self.native_tools = bool(getattr(provider, "native_tools", False))
        self._provider, self._account, self._limits = provider, account, limits
        self._throttle = Throttle(limits.concurrency)
        self._ceiling = Ceiling(partial(account.price, spec))
        self._replies = 0
        self._down = False

    def chat(self, request: ChatRequest, role: str, fallback_for: str | None = None) -> ChatReply:
        self._account.require_price(self.spec)
        blank = Receipt(model=self.spec, role=role, fallback_for=fallback_for)
        timeout = min(request.timeout or self._limits.timeout, self._limits.timeout)
        request, asked = request.model_copy(update={"timeout": timeout}), time.monotonic()
        with self._throttle:
            replies = self._replies
            try:
                return self._retried(request, blank, asked)
            except InfrastructureError as error:
                # Once one call has tried in vain, a thousand more need not take as long.
                self._down = error.retry and self._replies == replies
                raise

    def _retried(self, request: ChatRequest, blank: Receipt, asked: float) -> ChatReply:
        limits, timeouts = self._limits, 0
        for turn in stamina.retry_context(
            on=(),
            attempts=min(limits.attempts, ATTEMPTS_WHILE_DOWN) if self._down else limits.attempts,
            timeout=None,
            wait_initial=limits.backoff,
            wait_jitter=limits.backoff,
            wait_max=limits.backoff * 32,
            name=OPERATION,
        ):
            with turn:
                if turn.num > 1:
                    self._throttle.queue_again()
                try:
                    reply = self._reserved(request, blank, asked)
                except InfrastructureError as error:
                    if error.retry_after is not None:
                        self._throttle.refused()
                    timeouts += isinstance(error, LostReplyError) and error.timed_out
                    too_long = (error.retry_after or 0) > LONGEST_RETRY_AFTER
                    if not error.retry or too_long or timeouts == MOST_TIMEOUTS:
                        raise
                    raise TryAgain(after=error.retry_after) from error
        self._throttle.answered()
        self._replies, self._down = self._replies + 1, False
        return reply

    def _reserved(self, request: ChatRequest, blank: Receipt, asked: float) -> ChatReply:
        budget = self._account.budget
        reserved, cost = budget.reserve(request, self._ceiling), 0.0
        sent = request.model_copy(update={"max_tokens": reserved.max_tokens})
        started = time.monotonic()

        def charge(usage: Usage | None) -> None:
            nonlocal cost
            usd = self._account.price(self.spec, usage) if usage else None
            cost = reserved.usd if usd is None else usd  # an unknown cost counts as the worst
            self._ceiling.learn(reserved, usage or Usage())
            facts = {"usd": usd, "seconds": time.monotonic() - started, **dict(usage or Usage())}
            self._account.record(blank.model_copy(update=facts))

        try:
            reply = attempt(self._provider, self.spec, sent)
            charge(reply.usage)
        except LostReplyError as error:
            charge(error.usage)
            raise
        finally:
            budget.settle(reserved, cost)
        if reply.finish == "length" and reserved.max_tokens < request.max_tokens:
            raise budget.exhausted()  # we cut it short, so it is no result
        return reply.model_copy(update={"waited": started - asked})


def _unless_ours(hook: instrumentation.RetryHook) -> instrumentation.RetryHook:
    return lambda details: None if details.name == OPERATION else hook(details)


# stamina's default hook prints each retry on stdout. A host program keeps it for its own retries.
instrumentation.set_on_retry_hooks(list(map(_unless_ours, instrumentation.get_on_retry_hooks())))
