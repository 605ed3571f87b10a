"""Dollars for tokens: the user's own prices, else the list that genai-prices ships."""

import os
from fnmatch import fnmatchcase
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field

from wmo_core import Context, Receipt, Usage

PerMillion = Annotated[float, Field(ge=0, allow_inf_nan=False)]
VENDORS = {"bedrock": "aws", "openai_responses": "openai"}


class Price(BaseModel):
    """Dollars for a million tokens. Cached tokens cost the same as other input unless stated."""

    model_config = ConfigDict(extra="forbid")

    input: PerMillion
    output: PerMillion
    cached_input: PerMillion | None = None
    cache_write: PerMillion | None = None

    def of(self, usage: Usage) -> float:
        read, written = usage.cached_input_tokens, usage.cache_write_tokens
        return (
            max(usage.input_tokens - read - written, 0) * self.input
            + read * (self.input if self.cached_input is None else self.cached_input)
            + written * (self.input if self.cache_write is None else self.cache_write)
            + usage.output_tokens * self.output
        ) / 1e6


class Prices:
    class Options(BaseModel):
        models: dict[str, Price] = {}

    def __init__(self, context: Context) -> None:
        self._own: dict[str, Price] = context.options.models
        self._unlisted: set[str] = set()

    def price(self, model: str, usage: Usage) -> float | None:
        if own := _own_price(self._own, model):
            return own.of(usage)
        if model.startswith("local:"):
            return 0.0
        if model not in self._unlisted:
            try:
                return _list_price(model, usage)
            except LookupError:
                self._unlisted.add(model)
        return None

    def record(self, receipt: Receipt) -> None:
        """This component only prices."""


def _own_price(prices: dict[str, Price], model: str) -> Price | None:
    """By `PROVIDER:MODEL`, else by the model's name alone, else by the longest pattern."""
    patterns = sorted((key for key in prices if fnmatchcase(model, key)), key=len, reverse=True)
    keys = (model, model.partition(":")[2], *patterns)
    return next((prices[key] for key in keys if key in prices), None)


def _list_price(model: str, usage: Usage) -> float:
    import genai_prices  # a quarter of a second, which a local model need not pay

    provider, _, name = model.partition(":")
    vendor = VENDORS.get(provider, provider)
    name, at, rest = name.partition("@http")
    address = f"http{rest}" if at else os.environ.get(f"{vendor.upper()}_BASE_URL", "")
    read = min(usage.cached_input_tokens, usage.input_tokens)
    tokens = genai_prices.Usage(
        input_tokens=usage.input_tokens,
        output_tokens=usage.output_tokens,
        cache_read_tokens=read or None,
        cache_write_tokens=min(usage.cache_write_tokens, usage.input_tokens - read) or None,
    )
    snapshot = genai_prices.data_snapshot.get_snapshot()
    try:
        seller = snapshot.find_provider(None, None, address).id
    except LookupError:  # an address that no vendor has is taken for a gateway to this one
        seller = vendor
    return float(genai_prices.calc_price(tokens, name, provider_id=seller).total_price)
