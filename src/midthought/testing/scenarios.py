"""Ready-made scripts: the ways in which a turn goes wrong, for any harness with a shell tool."""

import itertools
import json
from collections.abc import Callable
from functools import partial

from midthought.base.errors import UsageError
from midthought.testing.prompt import Prompt
from midthought.testing.script import SERVER_CAP, Failure, Reply, Script, ToolCall
from midthought.testing.sentences import prose, tokens

COMMAND = "echo hello > hello.txt"
LOOP = "Wait, I should check the offset again. The offset looks right, but the cursor may be stale.\n\n"
_SHELLS = {"Bash": "command", "bash": "command", "exec_command": "cmd", "shell": "command"}
_LONGEST_REPLY = 262_144
_DONE = Reply("The work is done.", "Done: hello.txt is written.")


def shell_call(prompt: Prompt, command: str = COMMAND) -> ToolCall:
    """A call to whichever shell tool the request offers, or else to its first tool."""
    name = next((name for name in _SHELLS if name in prompt.tools), prompt.tools[0])
    return ToolCall(name, {_SHELLS.get(name, "command"): command})


def _half_call(prompt: Prompt) -> ToolCall:
    call = shell_call(prompt, f"cat > notes.txt <<'END'\n{prose(200, seed=1)}\nEND")
    return ToolCall(call.name, json.dumps(call.arguments)[:-40])


def _thought(number: int, size: int = 600) -> str:
    return prose(size, seed=100 + number)


def _cap(prompt: Prompt) -> int:
    return min(prompt.cap or SERVER_CAP, _LONGEST_REPLY)


def _healthy(prompt: Prompt, number: int) -> Reply:
    return Reply(_thought(number, 60), calls=(shell_call(prompt),)) if prompt.tools else _DONE


def _loop(prompt: Prompt, number: int) -> Reply:
    repeats = max(_cap(prompt) // len(tokens(LOOP)) + 1, 300)
    thought = _thought(number, 100) + "\n\n" + LOOP * repeats
    return Reply(thought, end="limit" if prompt.cap else "cap", reads_notes=False, reopens_thought=True)


def _cut_call(prompt: Prompt, number: int, mislabelled: bool = False) -> Reply:
    """A thought that leaves room for only part of the call."""
    call = _half_call(prompt)
    size = max(_cap(prompt) - len(tokens(str(call.arguments))), 100)
    return Reply(_thought(number, size), calls=(call,), end="limit", mislabelled=mislabelled)


# Those that are cut at the cap say enough to fill it, so that what is billed is what was sent.
SCENARIOS: dict[str, Callable[[Prompt, int], Reply | Failure]] = {
    "healthy": _healthy,
    "cut-thought": lambda prompt, n: Reply(_thought(n, _cap(prompt)), end="limit", reopens_thought=True),
    "cut-early": lambda _, n: Reply(_thought(n), end="limit", reopens_thought=True),
    "loop": _loop,
    "silent": lambda _, n: Reply(_thought(n, 100)),
    "cut-call": _cut_call,
    "cut-call-mislabelled": partial(_cut_call, mislabelled=True),
    "cut-text": lambda prompt, n: Reply(_thought(n, 100), _thought(n + 50, _cap(prompt)), end="limit"),
    "dropped": lambda _, n: Reply(_thought(n, 100), end="drop"),
    "no-terminal": lambda _, n: Reply(_thought(n, 100), end="eof"),
    "overflow": lambda _, n: Failure(400, "prompt is too long", fields={"code": "context_length_exceeded"}),
    "refusal": lambda _, n: Reply(text="I cannot help with that.", end="refusal"),
}


def scenario(name: str, times: int | None = 1) -> Script:
    """The named failure `times` times, or for ever if that is None. Then a call that writes hello.txt, then an answer.

    These do not fail and do not count: `doctor`'s probes, and a harness's side requests, as for a title, which have
    a system prompt and no tools.
    """
    if name not in SCENARIOS:
        raise UsageError(f"There is no scenario {name!r}: choose from {', '.join(SCENARIOS)}.")
    numbers = itertools.count()

    def script(prompt: Prompt) -> Reply | Failure:
        needs_tools = prompt.has_system_prompt or name.startswith("cut-call")
        if prompt.results or (needs_tools and not prompt.tools):
            return _DONE
        if prompt.headers.get("user-agent") == "midthought-doctor":
            return _healthy(prompt, 0)
        number = next(numbers)
        return SCENARIOS[name if times is None or number < times else "healthy"](prompt, number)

    return script


def sequence(*replies: Reply | Failure) -> Script:
    """These replies in order, and then the last one for ever."""
    queue = itertools.chain(replies, itertools.repeat(replies[-1]))
    return lambda _: next(queue)
