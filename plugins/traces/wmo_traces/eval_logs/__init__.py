"""Read traces from evaluation logs."""
