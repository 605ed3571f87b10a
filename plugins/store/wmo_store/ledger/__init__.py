"""Keep runs, candidates, outcomes and receipts in SQLite."""
