"""Let any program propose a change."""
