"""What a tool call does, as far as its name and arguments tell."""

import re
from collections.abc import Iterator

import msgspec

from midthought.base import jsonio

_SHELLS = {"bash", "shell", "exec_command", "shell_command", "local_shell", "run_shell_command", "execute_command"}
_SHELLS |= {"run_commands"}
_EDITORS = {"write", "edit", "multiedit", "notebookedit", "patch", "apply_patch", "apply_diff", "replace"}
_EDITORS |= {"write_file", "write_to_file", "create_file", "edit_file", "replace_in_file", "str_replace", "editor"}
_EDITORS_THAT_ALSO_VIEW = {"str_replace_editor", "str_replace_based_edit_tool", "text_editor"}
_PATH_KEYS = ("file_path", "filePath", "path", "notebook_path")

_WRITING_PROGRAM = re.compile(
    r"\n *+(?:tee +(?!/dev/|/tmp/)|(?:cp|mv|rm|touch|patch|apply_patch)\b|(?:sed|perl) (?:[^\n]{0,200}? )??-\w*i\b"
    r"|git (?:apply|am|mv|rm|merge|revert|cherry-pick)\b|(?:python3?|node)(?P<script> ))"
)
# With each separator turned into a backslash, every program in a JSON string follows one. `\u003e` is `>`.
_SEPARATORS = bytes.maketrans(b";&|:,[", b"\\" * 6)
_MAYBE_WRITER = re.compile(rb'\\[n" ]*+(?:u00[23]|tee |cp\b|mv\b|rm\b|touch|patch|apply_|sed |perl |git |python|ode )')
_WRITING_SCRIPT = re.compile(r"write_text\(|writeFile|(?<!stdout)(?<!stderr)\.write\(")
_QUOTED = re.compile(r"'[^']*'|\"[^\"]*\"")
_HEREDOC = re.compile(r"(<<-? *['\"\\]?\w+[^\n]*)\n.*", re.DOTALL)
_REDIRECT = re.compile(r"(?<![-=<>2])>>? *(?!/dev/|/tmp/)([\w./~$][^\s;&|<>()]*)")
_PATCHED = re.compile(r"^\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.+)$", re.MULTILINE)
_WAITS = re.compile(r"wait|poll|sleep|monitor|status|stdin|(?:bash|task)_?output|inbox")
_WAITING_COMMAND = re.compile(
    r"(?:^|[;&|({\n]) *+(?:(?:do|then|else|while|timeout +\S+) +)*(?:sleep|wait|watch)(?![\w./=-])"
)
_INNER_SHELL = re.compile(r"sh -l?c +['\"]")
_SECONDS_OF_A_WAIT = 5
_TALKS = re.compile(r"send_?message|broadcast|hand_?off")


class Action(msgspec.Struct):
    """A whole tool call, and what came back."""

    name: str
    arguments: str
    """JSON, or the raw input of a free-form tool."""
    result: str | None = None
    """None until the result is known."""
    failed: bool = False
    seconds: float = 0
    """How long its turn's calls took, where that is known."""


class _ShellInput(msgspec.Struct, gc=False):
    command: str | list[str] = ""
    cmd: str | list[str] = ""
    commands: str | list[str] = ""


_decode_shell_input = msgspec.json.Decoder(_ShellInput).decode


def may_change_files(name: str, arguments: bytes) -> bool:
    """A quick look at undecoded arguments, which spares most shell commands the test below."""
    if name.lower() not in _SHELLS or arguments.find(b">") >= 0:
        return True
    return _MAYBE_WRITER.search(arguments.translate(_SEPARATORS)) is not None


def changes_files(name: str, arguments: str | bytes) -> bool:
    """Whether the call evidently writes. A program that writes as a side effect, such as a compiler, is not seen."""
    name = name.lower()
    if name in _SHELLS:
        command = _command(arguments)
        if ">" in command and any(_redirects(command)):
            return True
        # One program per line, since a pattern that starts with a fixed character is several times quicker.
        programs = _WRITING_PROGRAM.findall("\n" + command.replace(";", "\n").replace("&", "\n").replace("|", "\n"))
        return bool(programs and ("" in programs or _WRITING_SCRIPT.search(command)))
    name = name.rpartition("__")[2]  # an MCP tool has its server's name in front
    return name in _EDITORS or (name in _EDITORS_THAT_ALSO_VIEW and _command(arguments) != "view")


def written_paths(action: Action) -> list[str]:
    """The files that a call names as its targets, as it spelled them."""
    if action.failed or not changes_files(action.name, action.arguments):
        return []
    if action.name.lower() in _SHELLS:
        command = _command(action.arguments)
        return [*_PATCHED.findall(command), *_redirects(command)]
    fields = jsonio.loads_object(action.arguments) or {"input": action.arguments}
    texts = {key: value for key, value in fields.items() if isinstance(value, str)}
    named = [texts[key] for key in _PATH_KEYS if key in texts]
    return named or [path for text in texts.values() for path in _PATCHED.findall(text)]


def waits(action: Action) -> bool:
    """Whether the call polls for something, so that getting the same result again is expected."""
    name = action.name.lower()
    if action.seconds > _SECONDS_OF_A_WAIT:
        return True
    if name not in _SHELLS:
        return bool(_WAITS.search(name))
    return bool(_WAITING_COMMAND.search(_QUOTED.sub("''", _INNER_SHELL.sub(";", _command(action.arguments)))))


def talks(action: Action) -> bool:
    """Whether the call only passes words to another agent."""
    return bool(_TALKS.search(action.name.lower()))


def _command(arguments: str | bytes) -> str:
    try:
        given = _decode_shell_input(arguments)
    except ValueError, RecursionError:
        return ""
    several = given.commands if isinstance(given.commands, str) else "\n".join(given.commands)
    command = given.command or given.cmd or several
    if isinstance(command, str):
        return command
    return command[-1] if command[-2:-1] in (["-c"], ["-lc"]) else " ".join(command)


def _redirects(command: str) -> Iterator[str]:
    """A `>` inside quotes or a here-document is text. A quoted file name is not."""
    bare = _QUOTED.sub(_keep_if_path, _HEREDOC.sub(r"\1", command))
    return (found[1] for found in _REDIRECT.finditer(bare))


def _keep_if_path(quoted: re.Match[str]) -> str:
    inside = quoted[0][1:-1]
    return "text" if ">" in inside else inside
