"""Run code that a model wrote under bubblewrap, with no network and no keys."""
