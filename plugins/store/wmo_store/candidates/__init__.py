"""Keep candidates as git commits, and check them out on this machine."""
