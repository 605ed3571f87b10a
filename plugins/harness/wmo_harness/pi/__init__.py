"""Play a harness with the pi agent, under Node in a sandbox."""
