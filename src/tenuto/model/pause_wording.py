"""Wording a pause for a reviewer, and reading their words as a decision."""

import re
import unicodedata

from tenuto.model.codec import Json, as_text

_UNUSUAL = re.compile(r"[^\n\t -~]")
_UNSEEN = ("Cc", "Cf", "Zl", "Zp")
_JOINERS = "\N{ZERO WIDTH NON-JOINER}\N{ZERO WIDTH JOINER}"
_YES = "yes|y|yep|yeah|true|ok|okay|sure|approved?|i approve|confirm(ed)?|go ahead|proceed|lgtm"
_NO = "no|n|nope|false|reject(ed)?|i reject|deny|denied|declined?"
_MANNERS = "please|thanks|thank you|it"


def spelled_out(text: str) -> str:
    """Characters that show as nothing, or reorder their line, are written by their numbers."""

    def spell(found: re.Match[str]) -> str:
        # Persian and emoji need their joiners.
        joins = found[0] in _JOINERS and not text[found.start() - 1 : found.start()].isascii()
        if joins or unicodedata.category(found[0]) not in _UNSEEN:
            return found[0]
        code = ord(found[0])
        return f"\\u{code:04x}" if code <= 0xFFFF else f"\\U{code:08x}"

    return _UNUSUAL.sub(spell, text)


def if_unanswered(pause: Json) -> str:
    """What a pause's deadline does, as the end of a sentence. `pause` is the inbox's view."""
    default, calls = pause.get("default"), pause.get("calls")
    if default is None:
        return "the run ends as rejected" if calls else "it times out"
    if not calls:
        return f"the answer is {as_text(default['response'])}"
    outcomes = [
        "approved and runs" if default["verdicts"][call["id"]]["approved"] else "rejected"
        for call in calls
    ]
    if len(set(outcomes)) == 1:
        return f"{'this' if len(calls) == 1 else 'every'} call is {outcomes[0]}"
    pairs = zip(calls, outcomes, strict=True)
    return "; ".join(f"{call['name']} is {outcome}" for call, outcome in pairs)


def plain_yes_or_no(said: object) -> bool | None:
    """Only words that leave no doubt count. "Yes, but half" is feedback, and so is "yes?"."""
    words = " ".join(re.sub(r"[.,!]", " ", as_text(said)).casefold().split())
    for meaning, phrases in ((True, _YES), (False, _NO)):
        if re.fullmatch(rf"(please )?({phrases})( ({phrases}|{_MANNERS})){{0,4}}", words):
            return meaning
    return None
