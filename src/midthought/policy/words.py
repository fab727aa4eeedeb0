"""Every sentence that the guard sends, to a model or to a harness."""

from midthought.jsonio import Json

# Put at the end of a prefilled thought, in the model's own voice.
WRAP_UP = "I have thought about this enough. I will act now on what I have worked out."
ACT_OR_SAY_SO = "If there is work left, I will do the next step now. If it is all done, I will say so."
MAKE_THE_CALL = "A tool call inside my thinking does nothing. I will make the call properly now."
STEER = "I have been over this already, and repeating it will not help. Let me move on to the next step."

# A hand-back is the notes, then a request for the action. The notes must read well in either party's message.
NOTES = "The assistant's working notes so far:\n\n{thought}"
NO_NOTES = "(The assistant's reply was cut off.)"
ASK_FOR_ACTION = (
    "Your notes above were cut off before you acted. Do not start the analysis again. "
    "Use them and act now: make the next tool call, or give your answer. Do not mention this message."
)
ASK_AFTER_SILENCE = (
    "You ended without a tool call or an answer. Use your notes above: if there is work left, "
    "make the next tool call now; if it is all done, say so. Do not mention this message."
)
ASK_AFTER_LOOP = (
    "You began to repeat yourself after the notes above. Do not go over them again. "
    "Act on them now: make the next tool call, or give your answer. Do not mention this message."
)
ASK_FOR_CALL = (
    "Your tool call did not arrive whole, so it was not run. Make it again now, as a proper tool call. "
    "If it is very long, split the work into smaller calls. Do not mention this message."
)

# Harnesses retry or compact on digits and on many stock phrases. Try any change to these on the real harnesses.
GIVE_UP: Json = {
    "type": "invalid_request_error",
    "code": "invalid_prompt",
    "message": "midthought: the model kept thinking and gave no answer. Its thought is saved: run `midthought show`.",
}
GIVE_UP_ON_WINDOW: Json = GIVE_UP | {
    "message": "midthought: the conversation still does not fit the model after compaction. "
    "Start a new session, or serve the model with more room."
}
STALLED: Json = GIVE_UP | {
    "message": "midthought: stopped, because the run is making no progress. See the guard's log."
}
OVERFLOW: Json = {
    "type": "invalid_request_error",
    "code": "context_length_exceeded",
    "message": "prompt is too long: the input exceeds the context window of this model",
}


def retryable(reason: str) -> Json:
    """Every harness retries on this type and code, or on the words "server error"."""
    return {"type": "api_error", "code": "server_error", "message": f"midthought: server error (503): {reason}"}


def final(reason: str) -> Json:
    return GIVE_UP | {"message": reason}
