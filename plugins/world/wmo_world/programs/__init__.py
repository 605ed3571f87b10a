"""Have a model write a simulator for each tool of a world, and keep those that prove right."""
