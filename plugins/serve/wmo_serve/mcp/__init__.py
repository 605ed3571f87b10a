"""Offer a world's tools to any MCP client."""
