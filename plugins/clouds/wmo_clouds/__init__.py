"""Run candidates on Modal, E2B, Daytona, AWS and Azure."""

from wmo_core import Component, hookimpl

WMO_API = 1

_AZURE = {
    "azure.identity": "azure-identity>=1.19",
    "azure.mgmt.resource": "azure-mgmt-resource>=26",
}
_CLOUDS = {
    "modal": ("ModalBackend", "A sandbox on Modal.", {"modal": "modal>=1.7"}),
    "e2b": ("E2bBackend", "A sandbox on E2B.", {"e2b": "e2b>=2.68,<3"}),
    "daytona": ("DaytonaBackend", "A sandbox on Daytona.", {"daytona": "daytona>=2.17,<3"}),
    "aws": ("AwsBackend", "An EC2 instance, over ssh.", {"boto3": "boto3>=1.35"}),
    "azure": ("AzureBackend", "An Azure virtual machine, over ssh.", _AZURE),
}


@hookimpl
def wmo_backends() -> list[Component]:
    return [
        Component(name, f"wmo_clouds.{name}:{target}", summary, needs)
        for name, (target, summary, needs) in _CLOUDS.items()
    ]
