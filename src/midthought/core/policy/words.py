"""Every sentence that the guard sends, to a model or to a harness."""

from midthought.base.jsonio import Json
from midthought.core.verdict import Verdict

# Put at the end of a prefilled thought, in the model's own voice. A small model does what the last words say, and
# shows its code in prose unless they name the call. Try any change to these with `python -m benchmarks.rescue`.
_AND_NO_MORE = "in exactly the format that the instructions give, and write nothing else."
_THE_CALL = f"make the tool call, {_AND_NO_MORE}"
_ANSWER_OR_CALL = f"If the user only asked a question, I will answer it. Otherwise I will now {_THE_CALL}"
WRAP_UP = f"I have thought about this enough. {_ANSWER_OR_CALL}"
WRAP_UP_A_QUESTION = (
    "I have thought about this enough. "
    "Unless I need a tool first, I will now explain my answer to the user in plain sentences."
)
WRAP_UP_WITH_NO_TOOLS = "I have thought about this enough. I will now give the reply that was asked for."
ACT_OR_SAY_SO = "If there is work left, I will do the next step now. If it is all done, I will say so."
MAKE_THE_CALL = f"A call that is written in any other way does nothing. Now I will {_THE_CALL}"
USE_THE_CODE = f"Code that I only show changes nothing. {_ANSWER_OR_CALL}"
STEER = "I have been over this already, and repeating it will not help. Let me move on to the next step."

# A hand-back is the notes, then a request for the action. The notes must read well in either party's message.
NOTES = "The assistant's working notes so far:\n\n{thought}"
GO_ON_NOTES = (
    "(You were interrupted while thinking. Your working notes follow. "
    "Go on from them where they still apply, and do not start the analysis again.)\n\n{thought}\n\n(End of your notes.)"
)
NO_NOTES = "(The assistant's reply did not arrive.)"
_CUT_OFF = "Your notes above were cut off before you acted. Do not start the analysis again."
ASK_FOR_ACTION = f"{_CUT_OFF} If I only asked a question, answer it. Otherwise make the tool call now, {_AND_NO_MORE}"
ASK_FOR_ANSWER = (
    f"{_CUT_OFF} Unless you need a tool first, give me your answer now, in plain sentences. "
    "Do not mention this message."
)
ASK_WITH_NO_TOOLS = f"{_CUT_OFF} Give the reply that I asked for now. Do not mention this message."
ASK_AFTER_SILENCE = (
    "You ended without a tool call or an answer. Use your notes above: if there is work left, "
    "make the next tool call now; if it is all done, say so. Do not mention this message."
)
ASK_AFTER_NOTHING = (
    "Your last reply had no tool call and no text. If there is work left, make the next tool call now. "
    "Otherwise give your answer. Do not mention this message."
)
ASK_AFTER_LOOP = (
    "You began to repeat yourself after the notes above. Do not go over them again. "
    "Act on them now: make the next tool call, or give your answer. Do not mention this message."
)
ASK_TO_USE_CODE = (
    "Code that you only show changes nothing. If I only asked a question, answer it. "
    f"Otherwise {_THE_CALL} Do not mention this message."
)
ASK_FOR_CALL = (
    "Your tool call did not arrive whole, so it was not run. If it is very long, split the work into smaller calls. "
    f"Make the tool call now, {_AND_NO_MORE}"
)
STOP_REPEATING = (
    "You have made the same call many times, and got the same result each time. Making it again will not help. "
    "Do something different, or say what is in your way and stop."
)
BEGIN_WITH = " Begin your reply with {opener}."

# Harnesses retry or compact on digits and on many stock phrases. Try any change to these on the real harnesses.
KEPT_THINKING = "the model kept thinking and gave no answer. Raise --max-thinking, or ask for less reasoning effort."
SMALL_CAP = "the model's thinking used up the small output cap of this request. Raise that cap, or turn thinking off."
OUT_OF_TIME = "the model was still thinking as the deadline drew near. Raise --deadline."
KEPT_REPEATING = "the model kept repeating itself. Raise the temperature, or use another model."
CALL_CUT = "the model's tool call never arrived whole. Raise --answer-room, or check the server's tool-call parser."
CALL_AS_TEXT = (
    "the model wrote its tool call as text, or inside its thought, so it could not be run. "
    "Check the server's chat template and tool-call parser."
)
SAID_NOTHING = "the model stopped each time with no tool call and no answer. Check the server's chat template."
NO_ROOM = (
    "the conversation still does not fit the model after compaction. "
    "Start a new session, or serve the model with more room."
)
BROKEN_HISTORY = (
    "the history holds a tool call whose arguments were cut off, and the server refuses it. "
    "Start a new session, or take that message out."
)
STALLED = "stopped, because the run is making no progress. See the guard's log."
LIMIT_REACHED = "stopped, because all the output that --token-limit allows has been used. Raise it to go on."
# Session files hold these for good, and `given_up_on` knows each by its first sentence. So do not reword that one.
_VERDICTS = {
    KEPT_THINKING: Verdict.CUT_DRAFT,
    SMALL_CAP: Verdict.CUT_DRAFT,
    OUT_OF_TIME: Verdict.CUT_DRAFT,
    KEPT_REPEATING: Verdict.LOOP,
    CALL_CUT: Verdict.CUT_CALL,
    CALL_AS_TEXT: Verdict.LEAKED_CALL,
    SAID_NOTHING: Verdict.SILENT,
    NO_ROOM: Verdict.CONTEXT_FULL,
}
_SAVED = " Its thought is saved: run `midthought show`."
OVERFLOW: Json = {
    "type": "invalid_request_error",
    "code": "context_length_exceeded",
    "message": "prompt is too long: the input exceeds the context window of this model",
}


def retryable(reason: str) -> Json:
    """An error to be retried. Every harness retries on this type and code, or on the words "server error"."""
    return {"type": "api_error", "code": "server_error", "message": f"midthought: server error (503): {reason}"}


def final(reason: str) -> Json:
    """An error not to be retried. No harness retries on this type and code."""
    return {"type": "invalid_request_error", "code": "invalid_prompt", "message": reason}


def give_up(cause: str, saved: bool = False) -> Json:
    return final(f"midthought: {cause}{_SAVED if saved else ''}")


def given_up_on(error: str) -> Verdict | None:
    """The verdict that a give-up names, from the error as a harness recorded it: perhaps wrapped, and escaped."""
    said = error.partition("midthought: ")[2].replace("\\u0027", "'").replace("\\", "")
    return next((verdict for cause, verdict in _VERDICTS.items() if said.startswith(cause.partition(". ")[0])), None)
