"""What a step is chosen from: how the attempt went, and what the server can do."""

from typing import Literal

import msgspec

from midthought.core.verdict import Verdict


class Abilities(msgspec.Struct, frozen=True, kw_only=True):
    can_resume: bool = False
    can_close: bool = False
    can_call_after_close: bool = True
    can_continue: bool = False
    can_hand_back: bool = True
    can_constrain: bool = False
    call_opener: str = ""
    can_lower_effort: bool = False
    max_cap: int | None = None


class AttemptFacts(msgspec.Struct, frozen=True, kw_only=True):
    """The attempt that just ended, and what the turn has to show so far."""

    verdict: Verdict
    cut_in: Literal["thought", "text", "call"] = "thought"
    has_thought: bool = False
    has_text: bool = False
    new_tokens: int = 0
    """What the attempt added, if that was more than blank space."""
    whole_calls: int = 0
    call_tokens: int = 0
    """The size of the call that was cut."""
    sent_copies: bool = False
    """The client already has copies of a looping call."""
    means_to_call: bool = False
    """In this attempt or an earlier one, the model wrote a call in its text or its thought, or announced one."""
    only_shows_code: bool = False
    """A follow-up ended in text with a block of code, where the model was to act."""
    orders_a_file: bool = False
    """The user has told the model to write or change a file that they name."""
    is_question: bool = False
    has_tools: bool = False
    may_be_stop_string: bool = False
    """The client has stop strings, and the server does not say whether one ended the reply."""
    structured: bool = False
    repeats_one_line: bool = False
    """The loop is of a kind that someone may have asked for."""
    alarmed_early: bool = False
    """We stopped the first attempt for a loop before the client's cap would have, and may have been wrong."""
    sealed: bool = False
    """The thought is hidden, or signed by a server that checks."""
    under_cap: bool = False
    """The server stopped it short of its cap, so a larger one would not help."""
    thought_ended: bool = False
    """The attempt was only to finish the thought, and has."""
    has_token: bool = False
    """The client enabled the service's own resumption, and the reply came with a token for it."""
    may_use_token: bool = False
    out_of_time: bool = False
    out_of_room: bool = False
    """The thought filled the window, and has been cut back to leave room for the answer."""
    window_is_tight: bool = False
    """The client's own request did not fit the window, and we lowered its cap."""
    overflowed_before: bool = False
    """The conversation's last turn did not fit the window either."""
    fatal: bool = False
    """The stream ended in an error that blames the request, or after work that cannot be carried on."""
