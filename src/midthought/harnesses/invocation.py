"""A command as it is about to be run: everything that a harness reads to configure itself."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path, PurePath
lazy import shutil
lazy import subprocess
lazy import tempfile

import msgspec

from midthought.base import system
from midthought.base.errors import UsageError

_ASK_SECONDS = 60


class Flag(msgspec.Struct, frozen=True):
    """One use of an option. `argv[start:end]` spells it."""

    value: str
    start: int
    end: int


class Invocation(msgspec.Struct, frozen=True):
    argv: tuple[str, ...]
    env: Mapping[str, str]
    cwd: Path
    on_terminal: bool = False
    """Both its input and its output are a terminal."""
    root: Path = Path("/")
    """Where machine-wide configuration, such as `etc/`, is looked for."""

    def __repr__(self) -> str:
        """Arguments and variables hold keys."""
        return f"Invocation({self.program})"

    @property
    def program(self) -> str:
        return re.sub(r"\.(exe|cmd|bat)$", "", PurePath(self.argv[0]).name, flags=re.IGNORECASE)

    @property
    def home(self) -> Path:
        return Path(self.env.get("HOME") or self.env.get("USERPROFILE") or Path.home())

    def executable(self) -> str:
        found = shutil.which(self.argv[0], path=self.env.get("PATH", os.defpath))
        if found is None:
            raise UsageError(f"`{self.argv[0]}` is not a program that can be run: check its name, and your PATH.")
        return str(Path(found).absolute())

    @property
    def repository(self) -> Path:
        """The root of the git repository that it is run in, or else its working directory."""
        return next((folder for folder in (self.cwd, *self.cwd.parents) if (folder / ".git").exists()), self.cwd)

    def path(self, text: str) -> Path:
        """A path as the user wrote it in a flag or a variable."""
        return self.home / text[2:] if text.startswith("~/") else self.cwd / text

    @property
    def options(self) -> tuple[str, ...]:
        """The command up to any `--`. What follows that is a prompt, however it looks."""
        return self.argv[: self.argv.index("--")] if "--" in self.argv else self.argv

    def has(self, *names: str) -> bool:
        return any(word.partition("=")[0] in names for word in self.options[1:])

    def flags(self, *names: str) -> Iterator[Flag]:
        """Each `--name value`, `--name=value`, `-n value` and `-nvalue`, in order."""
        words = self.options
        for index, word in enumerate(words[1:], 1):
            name, equals, value = word.partition("=")
            if word in names:
                if index + 1 < len(words):
                    yield Flag(words[index + 1], index, index + 2)
            elif equals and name in names:
                yield Flag(value, index, index + 1)
            elif word[:2] in names:
                yield Flag(word[2:], index, index + 1)

    def value(self, *names: str) -> str | None:
        """The last value given for an option."""
        return next((flag.value for flag in reversed(list(self.flags(*names)))), None)

    def subcommand(self, options_with_values: Sequence[str]) -> str | None:
        return next(iter(self.words(options_with_values)), None)

    def words(self, options_with_values: Sequence[str]) -> list[str]:
        """Those that are neither an option nor an option's value."""
        values = {flag.end - 1 for flag in self.flags(*options_with_values)}
        return [word for i, word in enumerate(self.options[1:], 1) if i not in values and not word.startswith("-")]

    def with_arguments(self, *words: str, at: int = 1) -> Invocation:
        return msgspec.structs.replace(self, argv=(*self.argv[:at], *words, *self.argv[at:]))

    def without(self, name: str) -> Invocation:
        dropped = {index for flag in self.flags(name) for index in range(flag.start, flag.end)}
        return msgspec.structs.replace(self, argv=tuple(w for i, w in enumerate(self.argv) if i not in dropped))

    def with_variables(self, variables: Mapping[str, str]) -> Invocation:
        return msgspec.structs.replace(self, env={**self.env, **variables})

    def ask(self, *arguments: str, stdin: bytes = b"", cwd: Path | None = None, with_stderr: bool = False) -> str:
        """What the same program prints for other arguments. That may hold keys, so it never goes in a message."""
        # A file, because some runtimes exit before they have drained a long output into a pipe.
        with tempfile.TemporaryFile(dir=system.memory_folder()) as output:
            try:
                subprocess.run(
                    [self.executable(), *arguments],
                    input=stdin,
                    stdout=output,
                    stderr=output if with_stderr else subprocess.DEVNULL,
                    cwd=cwd or self.cwd,
                    env=self.env,
                    timeout=_ASK_SECONDS,
                    check=False,
                )
            except (OSError, subprocess.TimeoutExpired) as error:
                reason = error.strerror if isinstance(error, OSError) else "it did not answer in time"
                raise UsageError(f"Could not ask {self.program} for its configuration: {reason}.") from None
            output.seek(0)
            return output.read().decode(errors="replace")
