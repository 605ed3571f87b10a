"""Pass every model call through retries, the budget and a priced receipt."""

from wmo_core import Component, hookimpl

WMO_API = 1


@hookimpl
def wmo_commands() -> list[Component]:
    return [
        Component(
            "providers verify",
            "wmo_meter.verify:VerifyCommand",
            "Make one cheap call to a model, and explain a failure.",
        ),
        Component(
            "receipts", "wmo_meter.prices.command:ReceiptsCommand", "Show what model calls cost."
        ),
    ]


@hookimpl
def wmo_receipts() -> list[Component]:
    return [
        Component(
            "prices", "wmo_meter.prices.prices:Prices", "Prices from genai-prices, or your own."
        )
    ]


@hookimpl
def wmo_services() -> list[Component]:
    return [
        Component(
            "meter",
            "wmo_meter.meter:CallMeter",
            "Retry model calls, keep the budget and write receipts.",
        )
    ]
