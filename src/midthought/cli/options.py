"""The flags that `run` and `serve` share, made from the fields of Settings."""

import functools
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any

import click
import msgspec
from msgspec import inspect

from midthought.cli import completion
from midthought.core.servers.known import KNOWN
from midthought.settings import DURATIONS, Settings, load_settings

Function = Callable[..., Any]

_SERVER_ONLY = ("host", "port", "allow_hosts", "allow_origins", "drain")
_METAVARS = {"upstream": "[NAME=]URL", "server": "NAME", "host": "ADDRESS", "on_event": "COMMAND"}
_METAVARS |= dict.fromkeys(DURATIONS, "TIME")


def settings_options(names: Collection[str]) -> Callable[[Function], Function]:
    """Adds a flag for each named setting, and passes the command one `settings` in their place."""

    def decorate(function: Function) -> Function:
        @functools.wraps(function)
        def command(config: Path | None, **arguments: Any) -> Any:
            flags = {name: arguments.pop(name) for name in names if name in arguments}
            return function(settings=load_settings(flags, config), **arguments)

        click.option("--config", type=click.Path(path_type=Path), help="A TOML settings file.")(command)
        for field in reversed(msgspec.structs.fields(Settings)):
            if field.name in names and (option := _option(field)):
                option(command)
        return command

    return decorate


guard_options = settings_options([name for name in Settings.__struct_fields__ if name not in _SERVER_ONLY])
server_options = settings_options(Settings.__struct_fields__)


def _option(field: msgspec.structs.FieldInfo) -> Callable[[Function], Function] | None:
    described = inspect.type_info(field.type)
    described = described.types[0] if isinstance(described, inspect.UnionType) else described
    if not isinstance(described, inspect.Metadata):
        return None
    flag, kind = "--" + field.name.replace("_", "-"), described.type
    text = (described.extra_json_schema or {})["description"]
    if isinstance(kind, inspect.BoolType):
        text += f" Default: {'on' if field.default else 'off'}."
        return click.option(f"{flag}/--no-{flag[2:]}", field.name, default=None, help=text)
    if field.default and field.name != "wrap_up":
        text += f" Default: {field.default}{'s' if field.name in DURATIONS else ''}."
    if isinstance(kind, inspect.LiteralType):
        return click.option(flag, type=click.Choice(kind.values), help=text)
    metavar = _METAVARS.get(field.name, "N" if isinstance(kind, inspect.IntType | inspect.FloatType) else "TEXT")
    repeats = isinstance(kind, inspect.VarTupleType) or field.name == "upstream"
    complete = completion.one_of(profile.name for profile in KNOWN) if field.name == "server" else None
    return click.option(flag, metavar=metavar, multiple=repeats, help=text, shell_complete=complete)
