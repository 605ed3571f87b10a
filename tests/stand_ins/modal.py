"""Modal's two gRPC services, built from the SDK's own protocol files."""

import asyncio
import socket
import threading
from functools import partial

from google.protobuf import message_factory
from grpclib import GRPCError, Status
from grpclib.const import Cardinality, Handler
from grpclib.server import Server
from modal_proto import api_pb2, task_command_router_pb2

from stand_ins import Cloud

_SERVICES = [
    *api_pb2.DESCRIPTOR.services_by_name.values(),
    *task_command_router_pb2.DESCRIPTOR.services_by_name.values(),
]


class StandIn(Cloud):
    """A method here answers the call of its name, with the fields of the reply."""

    key_variable = "MODAL_TOKEN_SECRET"

    def __init__(self, home):
        super().__init__(home)
        listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        self.env = {"MODAL_SERVER_URL": self.url, "MODAL_STREAMS_URL": self.url}
        self.env |= {"MODAL_TOKEN_ID": "ak-test", "MODAL_TOKEN_SECRET": self.key}
        self.env["MODAL_CONFIG_PATH"] = str(home / "none.toml")
        self.images, self._commands = [], {}
        threading.Thread(target=asyncio.run, args=[self._serve(listener)], daemon=True).start()

    async def _serve(self, listener):
        server = Server([self])
        await server.start(sock=listener)
        await server.wait_closed()

    def __mapping__(self):
        return {
            f"/{service.full_name}/{method.name}": Handler(
                partial(self._answer, method),
                Cardinality.UNARY_STREAM if method.server_streaming else Cardinality.UNARY_UNARY,
                message_factory.GetMessageClass(method.input_type),
                message_factory.GetMessageClass(method.output_type),
            )
            for service in _SERVICES
            for method in service.methods
            if hasattr(self, method.name)
        }

    async def _answer(self, method, stream):
        request = await stream.recv_message()
        if stream.metadata.get("x-modal-token-secret", self.key) != self.key:
            raise GRPCError(Status.UNAUTHENTICATED, "Token is invalid")
        fields = await asyncio.to_thread(getattr(self, method.name), request)
        await stream.send_message(message_factory.GetMessageClass(method.output_type)(**fields))

    def ClientHello(self, request):
        return {}

    def AuthTokenGet(self, request):
        return {"token": "e30.eyJleHAiOiA5OTk5OTk5OTk5fQ.x"}

    def AppGetOrCreate(self, request):
        return {"app_id": "ap-1"}

    def EnvironmentGetOrCreate(self, request):
        settings = {"image_builder_version": "2025.06"}
        return {"environment_id": "en-1", "metadata": {"name": "main", "settings": settings}}

    def ImageGetOrCreate(self, request):
        self.images += request.image.dockerfile_commands
        return {"image_id": "im-1", "result": {"status": "GENERIC_STATUS_SUCCESS"}}

    def SandboxCreateV2(self, request):
        if self.full:
            raise GRPCError(Status.FAILED_PRECONDITION, f"no capacity for {self.key}")
        name = request.definition.name
        self.make(name, request.definition.timeout_secs, request)
        router = {"url": self.url, "jwt": self.AuthTokenGet(None)["token"]}
        return {"sandbox_id": f"sb-{name}", "task_id": name, "command_router_access": router}

    def SandboxGetByName(self, request):
        if request.name not in self.machines:
            raise GRPCError(Status.NOT_FOUND, "no such sandbox")
        return {"sandbox": {"sandbox": {"id": f"sb-{request.name}"}}}

    def SandboxGetFromName(self, request):
        raise GRPCError(Status.NOT_FOUND, "no such sandbox")

    def SandboxTerminateV2(self, request):
        self.remove(request.sandbox_id.removeprefix("sb-"))
        return {}

    def TaskExecStart(self, request):
        if request.task_id not in self.machines:
            raise GRPCError(Status.NOT_FOUND, "the sandbox has ended")
        self._commands[request.exec_id] = list(request.command_args), bytearray()
        return {}

    def TaskExecStdinWrite(self, request):
        self._commands[request.exec_id][1].extend(request.data)
        return {}

    def TaskExecStdioRead(self, request):
        argv, stdin = self._commands.pop(request.exec_id)
        return {"data": self.run(request.task_id, argv, bytes(stdin)).stdout}
