"""The tool calls that a request answers, read from the end of its history."""

import re
from contextlib import suppress

from midthought.base import jsonio
from midthought.base.jsonio import Json
from midthought.core.wire.reader import WRONG_SHAPE
from midthought.core.wire.request import Request, text_of
from midthought.guard.stall import Action

_MOST_ITEMS = 64
_CALLS = ("tool_use", "function_call", "custom_tool_call")
_COMMAND = re.compile(r"```\w*(?:bash|sh|shell)(?:_command)?\n|<(?:execute_bash|command)>")
_END_OF_COMMAND = re.compile(r"\n```|</(?:execute_bash|command)>")
_EDIT = re.compile(r"```|<<<<<<< SEARCH|<(?:write_to_file|replace_in_file|function=)")

PLAIN_REPLY = "no tool"


def latest_actions(request: Request) -> dict[str, Action]:
    """The last reply's calls with their results, by call id."""
    results: dict[str, Json] = {}
    actions: dict[str, Action] = {}
    with suppress(*WRONG_SHAPE):
        for index in range(1, min(len(request.history), _MOST_ITEMS) + 1):
            item = request.item(-index)
            for block in reversed(_parts(item)):
                if _is_call(block):
                    call_id = block.get("call_id") or block["id"]
                    if call_id in results:
                        actions[call_id] = _action(block, results[call_id])
                elif answered := block.get("tool_call_id") or block.get("tool_use_id") or block.get("call_id"):
                    results[answered] = block
            # A harness may add notes after the results, in the user's name or as the start of the next reply.
            role = item.get("role")
            is_note = role in ("system", "developer", "user") or (role == "assistant" and index == 1)
            if len(actions) == len(results) and not is_note:
                break
    return dict(reversed(actions.items()))


def action_in_text(request: Request) -> Action | None:
    """The last reply as an action, for a harness that parses text. The user's message after it is its result.

    Any code that is not a command is taken for an edit, since a missed edit would be a false alarm.
    """
    reply = request.item(-2)
    if reply.get("role") != "assistant" or not request.user_text:
        return None
    said = text_of(reply)
    if opening := _COMMAND.search(said):
        command = _END_OF_COMMAND.split(said[opening.end() :], 1)[0]
        return Action("bash", _text({"command": command}), request.user_text)
    return Action("edit" if _EDIT.search(said) else PLAIN_REPLY, _text({"text": said}), request.user_text)


def _parts(item: Json) -> list[Json]:
    """Whatever in an item may be a call or a result, on any of the protocols."""
    content = item.get("content")
    blocks = content if isinstance(content, list) else []
    return [item, *(item.get("tool_calls") or ()), *blocks]


def _is_call(block: Json) -> bool:
    return block.get("type") in _CALLS or "function" in block


def _action(call: Json, result: Json) -> Action:
    call = call.get("function", call)
    arguments, output = call.get("arguments", call.get("input")), result.get("output", result.get("content"))
    return Action(str(call["name"]), _text(arguments), _text(output), failed=bool(result.get("is_error")))


def _text(value: object) -> str:
    return value if isinstance(value, str) else jsonio.dumps(value).decode()
