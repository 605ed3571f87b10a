def unique(words: list[str]) -> list[str]:
    """Each word once, in the order of its first appearance."""
    seen: list[str] = []
    for word in words:
        if word not in seen:
            seen.append(word)
    return seen
