"""The contracts of a provider and of a receipts component."""

import math

from wmo_core import (
    ChatReply,
    ChatRequest,
    Context,
    Message,
    NativeTools,
    Provider,
    Receipt,
    Receipts,
    Usage,
    WmoError,
    describe,
    fits,
)
from wmo_core.testing.fakes import ScriptedContext
from wmo_core.testing.rules import (
    ContractError,
    Options,
    at_once,
    built,
    expect,
    leaving,
    require,
    surviving,
)
from wmo_core.testing.samples import PROMPT, TOOLS, sample_tasks


def check_provider(
    component: object,
    *,
    failing: object = None,
    options: Options = None,
    context: Context | None = None,
) -> None:
    """Make a few short calls. `failing` is the same provider, set up so that its call fails."""
    context = context or ScriptedContext()
    provider = built(Provider, component, context, options)
    task = sample_tasks()[-1]
    opening = [
        Message(role="system", content=PROMPT),
        Message(role="user", content=task.instruction),
    ]
    plain = ChatRequest(messages=opening, max_tokens=16)
    requests = [plain]
    if fits(provider, NativeTools) and provider.native_tools:
        messages = opening + task.reference[:2]
        requests.append(ChatRequest(messages=messages, tools=list(TOOLS), max_tokens=16))
    for request in requests:
        with surviving("chat"), leaving(request, "chat", "request"):
            _check_reply(provider.chat(request))
    for reply in at_once(lambda: provider.chat(plain), "chat"):
        _check_reply(reply)
    if failing is not None:
        _check_failure(built(Provider, failing, context, options), plain)


def _check_reply(given: object) -> None:
    reply = expect(given, ChatReply, "chat")
    role = reply.message.role
    require(role == "assistant", f'a reply\'s role must be "assistant", and is "{role}".')
    if usage := reply.usage:
        require(usage.input_tokens > 0, "usage must count the input, or be None if it is unknown.")
        require(
            0 <= usage.cached_input_tokens <= usage.input_tokens
            and 0 <= usage.reasoning_tokens <= usage.output_tokens,
            f"cached tokens are a part of the input, and reasoning ones of the output: {usage}.",
        )


def _check_failure(provider: Provider, request: ChatRequest) -> None:
    rule = "a failed call must raise InfrastructureError, CandidateError or UsageError"
    try:
        reply = provider.chat(request)
    except WmoError:
        return
    except Exception as error:
        raise ContractError(f"{rule}, and raised {describe(error)}") from error
    raise ContractError(f"{rule}, and returned {reply!r:.80}.")


def check_receipts(
    component: object,
    *,
    priced: str | None = None,
    options: Options = None,
    context: Context | None = None,
) -> None:
    """`priced` is a `PROVIDER:MODEL` whose price the component knows, if it knows any."""
    receipts = built(Receipts, component, context or ScriptedContext(), options)
    small, large = (Usage(input_tokens=n, output_tokens=n) for n in (100, 10_000))
    unknown = "nobody:no-such-model"
    with surviving("price"):
        price = receipts.price(unknown, small)
        require(price is None, f"the price of an unknown model must be None, and is {price!r}.")
        if priced:
            low, high = receipts.price(priced, small), receipts.price(priced, large)
            require(
                isinstance(low, int | float)
                and isinstance(high, int | float)
                and 0 <= low <= high < math.inf,
                f"a price is dollars, and more tokens never cost less: {low!r}, then {high!r}.",
            )
    paid = Receipt(model=priced or unknown, role="agent", usd=0.25, **small.model_dump())
    for receipt in (paid, Receipt(model=unknown, role="judge")):
        with surviving(f"record, with usd={receipt.usd},"), leaving(receipt, "record", "receipt"):
            receipts.record(receipt)
    at_once(lambda: receipts.record(paid), "record")
