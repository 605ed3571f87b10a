"""Dollars for tokens: the user's own prices, else the list that genai-prices ships."""

import os
from contextlib import suppress
from datetime import UTC, datetime
from fnmatch import fnmatchcase
from functools import cache
from typing import TYPE_CHECKING, Annotated

from pydantic import BaseModel, ConfigDict, Field

from wmo_core import Context, Receipt, Usage

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo, ModelPrice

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
        cache_read_rate = self.input if self.cached_input is None else self.cached_input
        cache_write_rate = self.input if self.cache_write is None else self.cache_write
        uncached = usage.input_tokens - usage.cached_input_tokens - usage.cache_write_tokens
        return (
            max(uncached, 0) * self.input
            + usage.cached_input_tokens * cache_read_rate
            + usage.cache_write_tokens * cache_write_rate
            + usage.output_tokens * self.output
        ) / 1e6


class Prices:
    class Options(BaseModel):
        models: dict[str, Price] = {}

    def __init__(self, context: Context) -> None:
        self._own: dict[str, Price] = context.options.models
        self._listed = cache(_listed)

    def price(self, model: str, usage: Usage) -> float | None:
        if own := _own_price(self._own, model):
            return own.of(usage)
        if model.startswith("local:"):
            return 0.0
        if listed := self._listed(model):
            return _list_price(listed.get_prices(datetime.now(UTC)), usage)
        return None

    def record(self, receipt: Receipt) -> None:
        """This component only prices."""


def _own_price(prices: dict[str, Price], model: str) -> Price | None:
    """By `PROVIDER:MODEL`, else by the model's name alone, else by the longest pattern."""
    patterns = sorted((key for key in prices if fnmatchcase(model, key)), key=len, reverse=True)
    keys = (model, model.partition(":")[2], *patterns)
    return next((prices[key] for key in keys if key in prices), None)


def _listed(model: str) -> "ModelInfo | None":
    """The list's entry for a model, at the vendor whose address serves it."""
    from genai_prices import data_snapshot  # a quarter of a second, which a local model is spared

    provider, _, name = model.partition(":")
    vendor = VENDORS.get(provider, provider)
    name, at, rest = name.partition("@http")
    address = f"http{rest}" if at else os.environ.get(f"{vendor.upper()}_BASE_URL", "")
    snapshot = data_snapshot.get_snapshot()
    with suppress(LookupError):  # an address that no vendor has is taken for a gateway to this one
        vendor = snapshot.find_provider(None, None, address).id
    try:
        return snapshot.find_provider_model(name, None, vendor, None)[1]
    except LookupError:
        return None


def _list_price(prices: "ModelPrice", usage: Usage) -> float:
    """The same sum as genai-prices' own, which takes as much CPU as the HTTP request does."""

    def rate(name: str, otherwise: float = 0.0) -> float:
        """A rate is one number, or a base and tiers that begin at a length of prompt."""
        listed = vars(prices).get(name)
        if listed is None:
            return otherwise
        tiers = getattr(listed, "tiers", None)
        if tiers is None:
            return float(listed)
        reached = [tier.price for tier in tiers if usage.input_tokens > tier.start]
        return float(reached[-1] if reached else listed.base)

    input_rate, output_rate = rate("input_mtok"), rate("output_mtok")
    price = Price(
        input=input_rate,
        output=output_rate,
        cached_input=rate("cache_read_mtok", input_rate),
        cache_write=rate("cache_write_mtok", input_rate),
    )
    reasoning_surcharge = rate("output_reasoning_mtok", output_rate) - output_rate
    for_reasoning = usage.reasoning_tokens * reasoning_surcharge / 1e6
    for_the_request = rate("requests_kcount") / 1000
    return price.of(usage) + for_reasoning + for_the_request
