"""Decode the messages, calls, results and tools that model APIs and agent frameworks log.

A new shape of message goes in `messages`, and a new kind of block within one in `blocks`.
`service` offers all of this to other plugins.
"""
