"""Choose the environment variables that benchmarks and proposers' commands see."""
