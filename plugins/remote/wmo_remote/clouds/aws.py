"""The `aws` backend: an EC2 instance, which is then reached over ssh."""

import math
from functools import cached_property
from typing import Any

import boto3
from botocore.config import Config
from botocore.exceptions import ClientError, NoCredentialsError, PartialCredentialsError

from wmo_core import CloudBackend, Machine, UsageError
from wmo_remote.clouds.options import KeyFile, Words, require_file
from wmo_remote.ssh import SshMachine, known_hosts

_TAG = "wmo-lease"
_ALIVE = ["pending", "running", "stopping", "stopped"]
_REFUSED = ("AuthFailure", "InvalidClientTokenId", "SignatureDoesNotMatch", "RequestExpired")


class AwsBackend(CloudBackend):
    sign_in = "export AWS_ACCESS_KEY_ID=... AWS_SECRET_ACCESS_KEY=..."
    refusals = (NoCredentialsError, PartialCredentialsError)

    class Options(CloudBackend.Options):
        region: str
        image_id: str
        key_name: str
        key: KeyFile | None = None
        instance_type: str = "t3.micro"
        subnet_id: str | None = None
        security_group_ids: Words = ()
        ssh_user: str = "ubuntu"
        ssh_port: int = 22
        keep_warm: bool = False

    @cached_property
    def _ec2(self) -> Any:
        config = Config(connect_timeout=10, retries={"mode": "standard"})
        return boto3.Session().client("ec2", region_name=self.options.region, config=config)

    def verify(self) -> None:
        require_file(self.options.key, "aws")
        try:
            self._ec2.describe_key_pairs(KeyNames=[self.options.key_name])
            self._ec2.describe_images(ImageIds=[self.options.image_id])
        except ClientError as error:
            if error.response["Error"]["Code"] in _REFUSED:
                raise NoCredentialsError from error
            raise UsageError(
                f"options of [backend.aws]: {error.response['Error']['Message']}"
            ) from error

    def start(self, name: str) -> Machine:
        kept_warm = self._find(name)
        instance = kept_warm[0] if kept_warm else self._launch(name)
        self.started[name] = instance
        return SshMachine(
            f"{self.options.ssh_user}@{self._address_once_running(instance)}",
            port=self.options.ssh_port,
            key=self.options.key,
            host_key_file=known_hosts(self.context, name),
        )

    def stop(self, name: str) -> None:
        known = self.started.pop(name, None)
        instances = [known] if known else self._find(name)
        if instances:
            self._ec2.terminate_instances(InstanceIds=instances)

    def _address_once_running(self, instance: str) -> str:
        pace = {"Delay": 3, "MaxAttempts": math.ceil(self.options.health_timeout_seconds / 3) + 1}
        self._ec2.get_waiter("instance_running").wait(InstanceIds=[instance], WaiterConfig=pace)
        reservation = self._ec2.describe_instances(InstanceIds=[instance])["Reservations"][0]
        [found] = reservation["Instances"]
        return str(found.get("PublicIpAddress") or found["PrivateIpAddress"])

    def _launch(self, name: str) -> str:
        options = self.options
        network = {"SubnetId": options.subnet_id, "SecurityGroupIds": options.security_group_ids}
        tags = [{"Key": key, "Value": name} for key in (_TAG, "Name")]
        launched = self._ec2.run_instances(
            ImageId=options.image_id,
            InstanceType=options.instance_type,
            KeyName=options.key_name,
            MinCount=1,
            MaxCount=1,
            ClientToken=name,
            TagSpecifications=[{"ResourceType": "instance", "Tags": tags}],
            # EC2 has no time limit of its own, so the instance shuts down, and that ends it.
            UserData=f"#!/bin/sh\nshutdown -h +{math.ceil(options.timeout_seconds / 60)}\n",
            InstanceInitiatedShutdownBehavior="terminate",
            **{key: value for key, value in network.items() if value},
        )
        return str(launched["Instances"][0]["InstanceId"])

    def _find(self, name: str) -> list[str]:
        ours = [
            {"Name": f"tag:{_TAG}", "Values": [name]},
            {"Name": "instance-state-name", "Values": _ALIVE},
        ]
        groups = self._ec2.describe_instances(Filters=ours)["Reservations"]
        return [instance["InstanceId"] for group in groups for instance in group["Instances"]]
