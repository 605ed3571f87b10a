"""Find the score in what a benchmark prints or writes, or else time it."""
