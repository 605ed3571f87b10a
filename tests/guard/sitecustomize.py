"""The socket guard for the Python processes that tests start: they may dial only loopback."""

import sys


def allowed(host):
    return host in (None, "", "localhost", "::1") or str(host).startswith("127.")


def guard(event, args):
    if event == "socket.connect" and isinstance(args[1], tuple) and not allowed(args[1][0]):
        raise RuntimeError(f"a test tried to dial {args[1][0]}")


sys.addaudithook(guard)
