"""The `Reviews` service: find, read and label traces, at once however many there are."""
