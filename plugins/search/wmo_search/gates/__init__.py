"""The gate screens candidates cheaply, and proves one on data that the search did not steer by."""
