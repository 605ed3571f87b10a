"""A clinic's bookings: JSON replies, ids from a counter, and requests to decline."""
