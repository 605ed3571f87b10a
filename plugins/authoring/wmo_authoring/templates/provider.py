"""Replace the body of `chat` with one call to your model. wmo retries it and writes its receipt."""

from pydantic import BaseModel, Field

from wmo_core import ChatReply, ChatRequest, Context, Message, Usage


class CannedProvider:
    native_tools = False  # so wmo describes the tools in the prompt

    class Options(BaseModel):
        replies: dict[str, str] = Field(default={}, description="The reply to each keyword.")

    def __init__(self, context: Context) -> None:
        self.model = context.arg  # what followed the colon in NAME:MODEL
        self.replies: dict[str, str] = context.options.replies

    def chat(self, request: ChatRequest) -> ChatReply:
        # When a real call fails, raise InfrastructureError: that is never scored.
        said = request.messages[-1].content
        fitting = (reply for keyword, reply in self.replies.items() if keyword in said)
        text = next(fitting, f"You said: {said}")
        heard = sum(len(message.content.split()) for message in request.messages)
        return ChatReply(
            message=Message(role="assistant", content=text),
            usage=Usage(input_tokens=heard, output_tokens=len(text.split())),
        )
