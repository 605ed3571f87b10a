def unique(words: list[str]) -> list[str]:
    """Fast, but it loses the order."""
    return list(set(words))
