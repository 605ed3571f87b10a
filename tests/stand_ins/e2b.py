"""E2B's REST API, and the Connect service of the daemon inside a sandbox."""

import base64
import json
import struct
from pathlib import Path
from urllib.parse import parse_qsl

from stand_ins import HttpCloud

_NOW = "2025-01-01T00:00:00Z"


class StandIn(HttpCloud):
    key_variable = "E2B_API_KEY"

    def __init__(self, home):
        super().__init__(home)
        # This SDK dials in native code, which the socket guard cannot see.
        self.env = {"E2B_API_URL": self.url, "E2B_SANDBOX_URL": self.url, "E2B_DOMAIN": "localhost"}
        self.env |= {"E2B_API_KEY": self.key, "E2B_HTTP_VERSION": "1.1"}

    def route(self, request):
        if name := request.headers.get("E2b-Sandbox-Id"):
            if name not in self.machines:
                return 502, {"code": 502, "message": "The sandbox was not found"}
            return self._inside(name, request)
        if (key := request.headers.get("X-API-KEY")) != self.key:
            return 401, {"code": 401, "message": f"Invalid API key {key}"}
        if request.method == "DELETE":
            self.remove(request.path.rpartition("/")[2])
            return 204, b""
        if request.method == "GET":
            wanted = dict(parse_qsl(request.query.get("metadata", ""))).get("wmo-lease")
            return 200, [_about(name) for name in self.machines if wanted in (None, name)]
        if self.full:
            return 400, {"code": 400, "message": f"no capacity for {self.key}"}
        name = request.json["metadata"]["wmo-lease"]
        self.make(name, request.json["timeout"], request.json)
        return 201, _about(name)

    def _inside(self, name, request):
        if request.path == "/files":
            (file := Path(request.query["path"])).write_bytes(request.upload)
            return 200, [{"name": file.name, "path": str(file), "type": "file"}]
        process = json.loads(request.body[5:])["process"]
        done = self.run(name, [process["cmd"], *process["args"]])
        events = [
            {"start": {"pid": 7}},
            {"data": {"stdout": base64.b64encode(done.stdout).decode()}},
            {"end": {"exitCode": done.returncode, "exited": True}},
        ]
        frames = [*((0, json.dumps({"event": event}).encode()) for event in events), (2, b"{}")]
        stream = b"".join(struct.pack(">BI", flag, len(data)) + data for flag, data in frames)
        return 200, stream, "application/connect+json"


def _about(name):
    return {
        **{"sandboxID": name, "templateID": "base", "clientID": "c", "envdVersion": "0.5.0"},
        **{"startedAt": _NOW, "endAt": _NOW, "state": "running", "metadata": {"wmo-lease": name}},
        **{"cpuCount": 1, "memoryMB": 512, "diskSizeMB": 512, "domain": "localhost"},
        **{"pausedRetentionSeconds": None, "expiresAt": None},
    }
