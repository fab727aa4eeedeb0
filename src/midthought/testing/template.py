"""The scripted model's chat template, for the servers that show a prompt or let a request write its end."""

from midthought.base.jsonio import Json
from midthought.testing.dialects import Dialect
from midthought.testing.prompt import Message, Prompt

_HEADER, _END = "<|assistant|>", "<|end|>"


def render(prompt: Prompt, dialect: Dialect, prefilled: tuple[str, str | None] | None) -> str:
    """`prefilled` is the thought, and the text if the thought is closed."""
    history = prompt.messages[:-1] if prefilled else prompt.messages
    text = "".join(_turn(message, dialect) for message in history) + _HEADER
    opening = "<think>" if dialect.opens_thought else ""
    if prefilled is None:
        return text + opening
    if dialect.prefill == "in_content":
        return text + opening + (prompt.messages[-1].text or "")
    thought, answer = prefilled
    text += f"<think>{thought}" + ("" if answer is None else f"</think>{dialect.text_channel}{answer}")
    return text.rstrip() if dialect.prefill == "in_tail" else text


def with_prefill_as_message(body: Json, dialect: Dialect) -> Json:
    """A Chat request whose last message, or `response_prefix`, spells out the start of the reply."""
    *history, last = body.get("messages") or [{}]
    content = last.get("content")
    if dialect.prefill == "in_prefix" and "response_prefix" in body:
        begun = body["response_prefix"]
    elif dialect.prefill == "in_tail" and body.get("continue_final_message") and _END + _HEADER in str(content):
        said = content if isinstance(content, str) else "".join(part["text"] for part in content or ())
        said, _, begun = said.rstrip().rpartition(_END + _HEADER)
        last = last | {"content": said}
    else:
        return body
    thought, closed, text = begun.partition("</think>")
    if not (dialect.opens_thought or "<think>" in begun):
        thought, closed, text = "", "yes", begun
    reply = {"role": "assistant", dialect.thought_field: thought.removeprefix("<think>")}
    return body | {"messages": [*history, last, reply | ({"content": text} if closed else {})]}


def _turn(message: Message, dialect: Dialect) -> str:
    thought = f"<think>{message.thoughts[0][0]}</think>" if message.thoughts and dialect.keeps_thoughts else ""
    calls = "".join(f"<tool_call>{arguments}</tool_call>" for arguments in message.calls)
    return f"<|{message.role}|>{thought}{message.text or ''}{calls}{_END}"
