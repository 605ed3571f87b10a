"""Serve a machine to wmo over HTTP, and run candidates on one."""
