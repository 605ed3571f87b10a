"""Call any model on Amazon Bedrock, through its Converse API."""

from wmo_core import Component, hookimpl

WMO_API = 1


@hookimpl
def wmo_providers() -> list[Component]:
    return [
        Component(
            "bedrock",
            "wmo_bedrock.provider:BedrockProvider",
            "bedrock:MODEL_ID, in AWS_REGION.",
        )
    ]
