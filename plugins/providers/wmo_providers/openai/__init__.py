"""Call OpenAI, Azure OpenAI, or any endpoint that speaks their API."""
