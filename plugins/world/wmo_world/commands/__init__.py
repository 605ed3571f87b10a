"""`wmo build`, `wmo eval` and `wmo show`."""
