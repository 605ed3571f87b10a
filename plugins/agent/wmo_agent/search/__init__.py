"""Search commits of the user's agent, and compare two of them."""
