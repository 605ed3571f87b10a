"""Price model calls."""

from wmo_core import Component, hookimpl

WMO_API = 1


@hookimpl
def wmo_receipts() -> list[Component]:
    return [
        Component("prices", "wmo_prices.prices:Prices", "Prices from genai-prices, or your own.")
    ]


@hookimpl
def wmo_commands() -> list[Component]:
    return [
        Component("receipts", "wmo_prices.command:ReceiptsCommand", "Show what model calls cost.")
    ]
