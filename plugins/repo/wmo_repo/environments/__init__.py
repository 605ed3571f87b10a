"""Make the user's Python and Node environments serve a checkout, and leave them as they are."""
