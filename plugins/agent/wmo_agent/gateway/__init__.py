"""Answer the HTTP requests of an agent: its model calls, and its calls to the world."""
