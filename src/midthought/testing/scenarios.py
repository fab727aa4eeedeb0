"""Ready-made scripts: the ways in which a turn goes wrong, for any harness with a shell tool."""

import itertools
import json
from collections.abc import Callable

from midthought.base.errors import UsageError
from midthought.testing.prompt import Prompt
from midthought.testing.script import Failure, Reply, Script, ToolCall
from midthought.testing.sentences import prose

COMMAND = "echo hello > hello.txt"
LOOP = "Wait, I should check the offset again. The offset looks right, but the cursor may be stale.\n\n"
_SHELLS = {"Bash": "command", "bash": "command", "exec_command": "cmd", "shell": "command"}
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


SCENARIOS: dict[str, Callable[[Prompt, int], Reply | Failure]] = {
    "healthy": lambda prompt, n: Reply(_thought(n, 60), calls=(shell_call(prompt),)),
    "cut-thought": lambda _, n: Reply(_thought(n), end="cap"),
    "cut-early": lambda _, n: Reply(_thought(n), end="limit"),
    "loop": lambda _, n: Reply(_thought(n, 100) + "\n\n" + LOOP * 300, end="cap", reads_notes=False),
    "silent": lambda _, n: Reply(_thought(n, 100)),
    "cut-call": lambda prompt, n: Reply(_thought(n, 100), calls=(_half_call(prompt),), end="cap"),
    "cut-call-mislabelled": lambda prompt, n: Reply(
        _thought(n, 100), calls=(_half_call(prompt),), end="cap", mislabelled=True
    ),
    "cut-text": lambda _, n: Reply(_thought(n, 100), _thought(n + 50), end="cap"),
    "dropped": lambda _, n: Reply(_thought(n, 100), end="drop"),
    "no-terminal": lambda _, n: Reply(_thought(n, 100), end="eof"),
    "overflow": lambda _, n: Failure(400, "prompt is too long", fields={"code": "context_length_exceeded"}),
    "refusal": lambda _, n: Reply(text="I cannot help with that.", end="refusal"),
}


def scenario(name: str, times: int | None = 1) -> Script:
    """The named failure `times` times, or for ever if that is None. Then a call that writes hello.txt, then an answer.

    A request with no tools, such as one for a title, gets a short answer and does not count.
    """
    if name not in SCENARIOS:
        raise UsageError(f"There is no scenario {name!r}: choose from {', '.join(SCENARIOS)}.")
    numbers = itertools.count()

    def script(prompt: Prompt) -> Reply | Failure:
        if not prompt.tools or prompt.results:
            return _DONE
        number = next(numbers)
        return SCENARIOS[name if times is None or number < times else "healthy"](prompt, number)

    return script


def sequence(*replies: Reply | Failure) -> Script:
    """These replies in order, and then the last one for ever."""
    queue = itertools.chain(replies, itertools.repeat(replies[-1]))
    return lambda _: next(queue)
