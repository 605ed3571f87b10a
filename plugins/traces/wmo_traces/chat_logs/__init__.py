"""Read traces from chat logs."""
