"""Carry providers' calls over HTTP, and say who is to blame when one fails."""
