"""The reasons for which a strict server refuses a request."""

from midthought.core.turn import is_whole_json
from midthought.testing.dialects import Dialect
from midthought.testing.prompt import Message, Prompt
from midthought.testing.script import Failure
from midthought.testing.streams import signature


def refusal(prompt: Prompt, dialect: Dialect, size: int, cap: int | None) -> Failure | None:
    """`size` is the prompt in tokens."""
    figures = {
        "cap": cap,
        "most": dialect.max_cap,
        "window": dialect.window,
        "prompt": size,
        "total": size + (cap or 0),
    }
    if field := next((name for name in dialect.refuses if prompt.body.get(name)), None):
        return Failure(400, f"Unsupported parameter: '{field}' is not supported with this model.")
    if cap and dialect.max_cap and cap > dialect.max_cap:
        return Failure(400, dialect.cap_error.format(**figures))
    if size >= dialect.window:
        return Failure(400, f"prompt is too long: {size} tokens > {dialect.window} maximum")
    if cap and dialect.window_error and size + cap > dialect.window:
        return Failure(400, dialect.window_error.format(**figures))
    if dialect.signs == "checked" and (prompt.body.get("thinking") or {}).get("budget_tokens", -1) >= (cap or 0):
        return Failure(400, "`max_tokens` must be greater than `thinking.budget_tokens`.")
    if prompt.prefill and dialect.prefill == "refuses":
        return Failure(400, "This model does not support assistant message prefill.")
    history = [message for message in prompt.messages[:-1] if message.role == "assistant"]
    return next((failure for message in history if (failure := _bad_history(message, prompt, dialect))), None)


def _bad_history(message: Message, prompt: Prompt, dialect: Dialect) -> Failure | None:
    if any(isinstance(arguments, str) and not is_whole_json(arguments) for arguments in message.calls):
        return Failure(500, "Failed to parse tool call arguments as JSON")
    if dialect.needs_thought_in_history and prompt.tools and not message.thoughts:
        return Failure(400, "The `reasoning_content` in the thinking mode must be passed back to the API.")
    if dialect.signs == "checked" and prompt.wire != "chat":
        if any(signed != signature(thought) for thought, signed in message.thoughts):
            return Failure(400, "Invalid `signature` in `thinking` block")
        if len(message.thoughts) > 1 and prompt.wire == "messages":
            return Failure(400, "A thinking block is bound to a different conversation.")
    return None
