"""An exact edit: replace a text that occurs once in another."""


def apply_edit(text: str, old: str, new: str, *, where: str, keep_crlf: bool = False) -> str:
    """`text` with `old` replaced by `new`. It is a `ValueError` unless `old` occurs just once.

    `where` names the text in that error. A model writes LF whatever it has read, so with
    `keep_crlf` an edit of a text whose lines all end in CRLF is given those endings too.
    """
    the_edit = f"the edit of {old!r:.80}"
    if keep_crlf and _has_only_crlf(text):
        old, new = _with_crlf(old), _with_crlf(new)
    if old not in text:
        raise ValueError(f"{the_edit} never matches in {where}")
    if text.find(old) != text.rfind(old):  # unlike `count`, this sees matches that overlap
        raise ValueError(f"{the_edit} matches more than once in {where}")
    return text.replace(old, new)


def _has_only_crlf(text: str) -> bool:
    return "\n" in text and text.count("\r\n") == text.count("\n")


def _with_crlf(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\n", "\r\n")
