"""Reading a person's words as a decision."""

import re

from tenuto.model.codec import as_text

_YES = "yes|y|yep|yeah|true|ok|okay|sure|approved?|i approve|confirm(ed)?|go ahead|proceed|lgtm"
_NO = "no|n|nope|false|reject(ed)?|i reject|deny|denied|declined?"
_MANNERS = "please|thanks|thank you|it"


def plain_yes_or_no(said: object) -> bool | None:
    """Only words that leave no doubt count. "Yes, but half" is feedback, and so is "yes?"."""
    words = " ".join(re.sub(r"[.,!]", " ", as_text(said)).casefold().split())
    for meaning, phrases in ((True, _YES), (False, _NO)):
        if re.fullmatch(rf"(please )?({phrases})( ({phrases}|{_MANNERS})){{0,4}}", words):
            return meaning
    return None
