"""Call Anthropic's Messages API."""
