from endpoint import Raw, call
from wmo_core import ChatRequest, Context, Message, Meter, ToolSpec


def test_a_call_is_retried_priced_and_billed(endpoint, capfd):
    replies = iter([Raw(429), [call("get", id=1)]])
    endpoint.script = lambda body: next(replies)
    context = Context()
    context.service(Meter).open_account("r", max_usd=0.01)
    with context.service(Meter).charging("c") as bill:
        request = ChatRequest(
            messages=[Message(role="user", content="Hi")], tools=[ToolSpec(name="get")]
        )
        reply = context.model("openai:gpt-5").chat(request)
    assert reply.message.tool_calls[0].arguments == {"id": 1}
    assert (bill.calls, bill.input_tokens) == (1, endpoint.input_tokens) and bill.usd > 0
    assert not capfd.readouterr().out
