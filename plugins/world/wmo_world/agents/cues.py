"""What a prompt's own words say of a part of it: its label, and whether it is an instruction."""

import re

from wmo_world.agents.words import sentences_of

# A label stands right before its value, so no more of the text is searched.
_LABEL_LENGTH = 120
_COLON = "[:\uff1a]"
# In turn: `<profile>`, `"tier": "`, `Plan: ` or `plan=`, and a heading such as `## Notes`.
_LABELS = [
    re.compile(r"<(\w[\w -]*?)(?: [^<>]*=[^<>]*)?>\s*\Z"),
    re.compile(r"""(\w[\w -]*)["']\s*:\s*[\["'{]*\s*\Z"""),
    re.compile(rf"""(\w[\w '/-]*)(?: ?\([^()]*\))?\**(?:{_COLON}|=)[\s*"'`\[{{#$-]*\Z"""),
    re.compile(r"^(?:#+ |\[|[=*-]{2,} ?)(\w[\w '/-]*)[\]=*]*\n\s*\Z", re.MULTILINE),
]
_OPENING_LABEL = re.compile(rf"\s*(?:<(\w+)>|#+ (\w[\w ]*)\n|(\w[\w ]{{0,40}}){_COLON})")

_DATA_LABEL = re.compile(
    r"memor|\bnotes|context|do[ck]ument|\bdocs?\b|profil|histor|know|article|passage|source"
    r"|result|retriev|excerpt|snippet|\bdata|\binfo|summary|facts|preference|remember"
    r"|about (?:the|this) (?:user|customer)|文档|资料|记忆",
    re.IGNORECASE,
)
_INSTRUCTION_LABEL = re.compile(
    r"\br[oô]l+e?\b|instru[ck]|\brules?\b|guideline|\bpersona\b|\bjob\b|responsibilit"
    r"|regeln|règles|reglas|角色|职责|规则|役割|роль",
    re.IGNORECASE,
)
_IMPERATIVE = re.compile(
    r"[\W\d]*(?:Your?|Always|Never|Do|Don't|Only|Be|Act|Answer|Ask|Avoid|Check|Cite|Confirm"
    r"|Escalate|Ensure|Keep|Make sure|Offer|Please|Refuse|Reply|Respond|Use|Verify)\b(?!:)"
)
_ROLE_OPENING = re.compile(r"\b(?:You are|You're|Act as)(?: an?| the)? \Z")

RULE_WORDS = frozenset({"always", "never", "not", "must", "should", "can", "cannot", "don't"})
"""Words that change a rule on their own."""


def label_ending(text: str) -> str:
    """The label that the text ends in, as in `Plan: `, `<profile>` or `"tier": "`, or ""."""
    ending = text[-_LABEL_LENGTH:]
    for pattern in _LABELS:
        if found := pattern.search(ending):
            return found[1].strip()
    return ""


def label_opening(text: str) -> str:
    """The label that the text begins with, or ""."""
    found = _OPENING_LABEL.match(text)
    if not found:
        return ""
    return found[1] or found[2] or found[3]


def announces_data(label: str) -> bool:
    return bool(_DATA_LABEL.search(label.replace("_", " ")))


def announces_instructions(label: str) -> bool:
    return bool(_INSTRUCTION_LABEL.search(label.replace("_", " ")))


def announces_role(text: str) -> bool:
    """Whether what follows the text says who the agent is."""
    return bool(_ROLE_OPENING.search(text[-_LABEL_LENGTH:]))


def is_imperative(text: str) -> bool:
    """Whether the text opens as an instruction in English does."""
    sentences = sentences_of(text[:_LABEL_LENGTH])
    return bool(sentences and _IMPERATIVE.match(sentences[0]))
