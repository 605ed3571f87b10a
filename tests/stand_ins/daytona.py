"""Daytona's v2 API, and a sandbox's toolbox."""

import json
from pathlib import Path

from stand_ins import HttpCloud


class StandIn(HttpCloud):
    key_variable = "DAYTONA_API_KEY"

    def __init__(self, home):
        super().__init__(home)
        self.env = {"DAYTONA_V2_API_URL": self.url, "DAYTONA_API_KEY": self.key}

    def route(self, request):
        _, first, name, rest = (*request.path.split("/", 3), "", "")[:4]
        if first == "toolbox":
            return self._inside(name, rest, request) if name in self.machines else _missing()
        if (key := request.headers.get("Authorization")) != f"Bearer {self.key}":
            return 401, {"code": "UNAUTHORIZED", "message": f"invalid {key}"}
        if name == "search":
            wanted = json.loads(request.query.get("labels", "{}")).get("name")
            found = [self._about(one) for one in self.machines if wanted in (None, one)]
            return 200, {"sandboxes": found, "total": len(found), "total_relation": "eq"}
        if name == "batch-wait":
            asked = self.machines.keys() & request.query["ids"].split(",")
            return 200, {"sandboxes": [self._about(one) for one in asked]}
        if request.method == "POST" and first == "sandboxes" and not name:
            if self.full:
                return 400, {"code": "BAD_REQUEST", "message": f"no capacity for {self.key}"}
            name, policy = request.json["name"], request.json["lifecycle_policy"]
            assert policy["on_timeout"] == "delete"
            self.make(name, policy["timeout_seconds"], request.json)
            return 201, {**self._about(name), "access_token": "for-the-toolbox"}
        if request.method == "DELETE":
            self.remove(name)
            return 200, {"id": name, "status": "deleted"}
        return (200, self._about(name)) if name in self.machines else _missing()

    def _inside(self, name, path, request):
        file = Path(request.query.get("path", ""))
        if path == "files/upload":
            file.write_bytes(request.upload)
            return 200, {}
        if path == "files/download":
            return 200, file.read_bytes(), "application/octet-stream"
        if path == "files":
            file.unlink()
            return 204, b""
        done = self.run(name, request.json["argv"])
        return 201, {
            **{"id": "p1", "kind": "exec", "cwd": "/", "createdAt": "2025-01-01T00:00:00Z"},
            **{"state": "terminal", "reason": "exited", "exitCode": done.returncode},
            **{"stdin": "closed", "keepLogs": "on_exit_ttl", "truncatedHead": False},
            "logs": {"eof": True, "frames": [], "nextCursor": "0", "truncatedHead": False},
        }

    def _about(self, name):
        return {
            **{"id": name, "name": name, "class": "linux", "status": "running", "region_id": "us"},
            **{"cpu": 1, "cores_max": 1, "memory_mib": 512, "disk_mib": 512, "port_map": []},
            "toolbox_proxy_url": f"{self.url}/toolbox",
        }


def _missing():
    return 404, {"code": "NOT_FOUND", "message": "not found"}
