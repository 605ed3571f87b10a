"""EC2 as moto's server has it. Every instance's address is that of our sshd."""

import base64
import re
from unittest.mock import patch

from moto.ec2.exceptions import EC2ClientError
from moto.ec2.models import ec2_backends
from moto.server import ThreadedMotoServer

from stand_ins import Cloud


class StandIn(Cloud):
    key_variable = "AWS_SECRET_ACCESS_KEY"

    def __init__(self, home):
        super().__init__(home)
        self._server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
        self._server.start()
        self.env = {
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{self._server.get_host_and_port()[1]}",
            "AWS_ACCESS_KEY_ID": "testing",
            "AWS_SECRET_ACCESS_KEY": self.key,
            "AWS_CONFIG_FILE": str(home / "none"),
            "AWS_SHARED_CREDENTIALS_FILE": str(home / "none"),
        }
        self._ec2 = ec2 = ec2_backends["123456789012"]["us-east-1"]
        ec2.create_key_pair("mine", "ed25519", {})
        self.options = {"region": "us-east-1", "image_id": next(iter(ec2.amis)), "key_name": "mine"}
        self._launch, self._terminate = ec2.run_instances, ec2.terminate_instances
        self._patch = patch.multiple(ec2, run_instances=self._run, terminate_instances=self._end)
        self._patch.start()

    def _run(self, *args, **more):
        if self.full:
            raise EC2ClientError("InstanceLimitExceeded", f"no capacity for {self.key}")
        reservation = self._launch(*args, **more)
        [instance] = reservation.instances
        # moto makes up addresses that look public, and may belong to someone.
        instance.nics[0].public_ip = instance.nics[0].private_ip_address = "127.0.0.1"
        assert instance.instance_initiated_shutdown_behavior == "terminate"
        script = base64.b64decode(str(instance.user_data)).decode()
        self.make(_name(instance), 60 * int(re.search(r"shutdown -h \+(\d+)", script)[1]), more)
        return reservation

    def _end(self, ids):
        for instance in self._ec2.get_multi_instances_by_id(ids):
            self.remove(_name(instance))
        return self._terminate(ids)

    def close(self):
        self._patch.stop()
        self._server.stop()


def _name(instance):
    return next(tag["value"] for tag in instance.get_tags() if tag["key"] == "wmo-lease")
