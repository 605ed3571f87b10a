"""The phrases that signals look for. Everything that depends on a language is here."""

import re

# What a message means is in its opening and its close. The middle of a long one is pasted matter.
ENDS = 1000
STEM = 4

_SENTENCE = re.compile(r"[^.!?\n]+[.!?]*")
_DONE = r"(?:\w{2,20}ed|sent|made|set|put|paid|done|written|built|given|taken|sold|bought|undone)"
_ADVERBS = r"(?:(?:now|just|already|also|all|\w{2,20}ly) ){0,2}"
_ONLY_LOOKED = (
    r"(?:tried|attempted|checked|looked|searched|reviewed|noticed|noted|encountered|received|need"
    r"|verified|identified|located|retrieved|wanted|asked|expected|required|based|supposed)\b"
)


def _any_of(*phrases: str) -> re.Pattern[str]:
    return re.compile(rf"\b(?:{'|'.join(phrases)})\b", re.IGNORECASE)


SUCCESS = _any_of(
    rf"(?:i|we)(?:'ve| have)? {_ADVERBS}(?!{_ONLY_LOOKED}){_DONE}",
    rf"(?:(?:has|have) {_ADVERBS}been|is|are|was|were|it's|that's)"
    rf" {_ADVERBS}(?!{_ONLY_LOOKED}){_DONE}",
    rf"^(?!{_ONLY_LOOKED}){_DONE}(?=[.!,:]|$| (?:it|the|your)\b)",
    r"success(?:ful|fully)?|succeeded|all (?:set|done)|(?:went|gone) through|is (?:now )?complete",
    r"tests (?:now |all )?pass",
)
FAILURE = _any_of(
    # "You will not be charged" and "don't hesitate" go with good news.
    r"(?<!will )not(?! hesitate| worry)|(?!won't|don't hesitate|don't worry)\w{2,6}n't",
    r"cannot|unable|(?:not|won't) (?:be able|let|allow)|no such|never|nothing(?! else| more)",
    r"(?:sorry|apolog\w+)(?! to hear| for (?:the|any) (?:inconvenience|wait|delay))",
    r"(?<!will )no longer|unfortunately|afraid|regret|however|instead|but",
    r"errors?|fail\w*|refus\w+|reject\w+|den(?:ied|ies)|declined|blocked|prevented|unsuccessful",
    r"(?:an|a|some|the same) (?:\w+ )?(?:issue|problem)|trouble|went wrong|timed out|expired",
    r"unavailable|insufficient|invalid|ineligible|impossible|missing|locked|too late|already",
)
CONDITION = _any_of(r"if|once|when|until|after|before|whether|will|would|should")
CORRECTION = _any_of(
    r"(?:that|this|it)(?:'s| is| was) (?:still )?(?:wrong|incorrect|not (?:right|correct|true|it))",
    r"(?:that|this) (?:isn't|wasn't) (?:right|correct|true)",
    r"(?:not|isn't|wasn't) what i (?:asked|said|meant|wanted|requested|need)",
    r"i (?:didn't|did not|never) (?:ask|say|request|agree|tell you|authori[sz]e)",
    r"i (?:already|just) (?:told|said|gave)|i told you|no,? i (?:said|meant|asked|wanted)",
    r"you(?:'re| are) (?:wrong|mistaken|not listening)",
    r"you(?:'ve| have)? (?:misunderstood|misread|forgot|forgotten|missed|ignored|broke)",
    r"you(?:'ve| have)? (?:\w+ ){1,2}(?:the wrong|a mistake|it wrong)|why did you",
    r"still (?:doesn't|does not|isn't|is not|not) work(?:ing)?|still (?:broken|fail(?:s|ing))",
    r"(?:that|it) (?:didn't|did not) (?:work|help)|(?:undo|revert) (?:that|this|it)",
)
# People doubt an answer that they dislike, whether or not it is right.
DISPUTE = _any_of(
    r"(?:that|this) (?:can't be|doesn't (?:seem|look|sound)) (?:right|correct|true)",
    r"there(?:'s| is| must be| seems to be| might be| may be| has been| was)"
    r" (?:a|some) (?:mistake|misunderstanding|mix-?up|confusion)",
)
GIVING_UP = _any_of(
    r"(?<!don't )forget (?:about )?it|i give up|i'm giving up|waste of (?:my )?time",
    r"(?:this is|that's|that is|you're|you are) (?:\w+ )?"
    r"(?:useless|ridiculous|hopeless|pointless|unacceptable|no help|not help(?:ing|ful))",
    r"i(?:'ll| will) (?:just )?(?:do|fix|handle) (?:it|this|that) myself",
    r"i(?:'ll| will) (?:just )?(?:go|try|look) (?:elsewhere|somewhere else)|thanks for nothing",
)
WITHDRAWAL = _any_of(r"(?:never ?mind|don't bother)(?!\W+i(?:'ve| have)? (?:found|got|see))")
REQUEST = _any_of(r"please|go ahead|proceed|i (?:want|need|would like)|i'd like|(?:can|could) you")
FAREWELL = _any_of(r"thanks?|(?:good)?bye|cheers|appreciate|that(?:'s| is| will be) (?:all|it)")
ASKING_FOR_A_PERSON = _any_of(
    r"(?:(?:speak|talk) (?:to|with)|(?:transfer|connect|put) me (?:through )?(?:to|with)|get me)"
    r" (?:a |an |the |your )?(?:real |live |actual )?"
    r"(?:human|person|someone|somebody|manager|supervisor|representative|agent)",
)
ADMISSION = _any_of(
    r"my (?:mistake|error|bad|fault|oversight)|i (?:was wrong|misread|misunderstood)",
    r"i made (?:a mistake|an error)|i (?:mistakenly|incorrectly|accidentally|wrongly)",
    r"(?:sorry|apologi[sz]e|apologies) (?:for|about) (?:the|that|this|my) (?:earlier |previous )?"
    r"(?:mistake|error|oversight|mix-?up)",
)


def ends_of(text: str) -> str:
    """The part of a message that is searched, with plain apostrophes and no bold marks."""
    if len(text) > 2 * ENDS:
        text = f"{text[:ENDS]}\n{text[-ENDS:]}"
    return text.replace("\N{RIGHT SINGLE QUOTATION MARK}", "'").replace("*", "")


def words_from(phrases: re.Pattern[str], text: str) -> str | None:
    """The text from the first of these phrases to the end of its sentence."""
    text = ends_of(text)
    found = phrases.search(text)
    if found is None:
        return None
    sentence = _SENTENCE.match(text, found.start())
    return sentence.group() if sentence else found.group()


def claim_of_success(text: str) -> str | None:
    """The first sentence that says that something was done. A question or a promise is none."""
    for match in _SENTENCE.finditer(ends_of(text)):
        sentence = match.group().strip()
        claim = SUCCESS.search(sentence)
        if claim and not sentence.endswith("?") and not CONDITION.search(sentence, 0, claim.end()):
            return sentence
    return None


def shares_a_verb(claim: str, error: str) -> bool:
    """Whether the error names what is claimed: "is deleted", and "cannot delete it"."""
    phrase = SUCCESS.search(claim)
    words = phrase.group().lower().split() if phrase else []
    error = ends_of(error).lower()
    return any(word[:STEM] in error for word in words if len(word) > STEM and word.isalpha())


def is_request(text: str) -> bool:
    return bool(words_from(REQUEST, text)) and not words_from(FAREWELL, text)
