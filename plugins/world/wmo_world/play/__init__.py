"""Play an episode in a world, one step at a time."""
