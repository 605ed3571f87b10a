"""From a chat request to a reply and its receipt."""

from contextlib import AbstractContextManager
from typing import Protocol

from wmo_core.data.chat import Bill, ChatReply, ChatRequest, Receipt, Usage

__all__ = ["Meter", "Model", "Provider", "Receipts"]


class Provider(Protocol):
    """Built for one model, named by `context.arg`. The meter retries it and writes its receipts.

    Set the attribute `native_tools` to True if the model takes tool schemas.
    """

    def chat(self, request: ChatRequest) -> ChatReply:
        """One attempt. Raise `InfrastructureError`, `CandidateError` or `UsageError` by owner."""


class Receipts(Protocol):
    def price(self, model: str, usage: Usage) -> float | None:
        """Dollars for this usage of `PROVIDER:MODEL`, or None if this component does not know."""

    def record(self, receipt: Receipt) -> None:
        """Receive a receipt, before the reply is used."""


class Model(Protocol):
    """A provider behind the meter: retried, kept within the budget, and on the receipt."""

    @property
    def native_tools(self) -> bool: ...

    def chat(self, request: ChatRequest) -> ChatReply: ...

    def ask(self, prompt: str, *, system: str = "", max_tokens: int = 4096) -> str:
        """The text of the reply to one message."""


class Meter(Protocol):
    def model(self, spec: str | None, role: str) -> Model:
        """The model `PROVIDER:MODEL`, else the role's, else the agent's. Receipts name the role."""

    def assign(self, role: str, spec: str) -> None:
        """Choose the model that a role gets when it names none."""

    def open_account(
        self, run: str | None, *, max_usd: float | None = None, spent: float = 0
    ) -> None:
        """Charge calls to a run from now on. `BudgetError` comes before one passes `max_usd`."""

    def charging(self, candidate: str | None) -> AbstractContextManager[Bill]:
        """Charge this thread's calls to a candidate, and add them up."""
