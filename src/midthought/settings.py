"""Every setting, and how flags, variables and the file combine."""

import os
import re
import tomllib
from collections.abc import Mapping
from fnmatch import fnmatch
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
import platformdirs
from msgspec import Meta

from midthought.base.errors import UsageError
from midthought.core.policy import words
from midthought.core.policy.bounds import Bounds
from midthought.core.servers.address import Address
from midthought.core.servers.known import KNOWN
from midthought.core.servers.profile import ServerProfile

PREFIX = "MIDTHOUGHT_"
ROUTE_PREFIX = "/to/"
DURATIONS = ("deadline", "keep_alive", "upstream_idle", "drain")
_UNITS = {"": 1, "s": 1, "m": 60, "h": 3_600}
_ROUTE_NAME = re.compile(r"\w[\w.-]*", re.ASCII)
_NAMED_UPSTREAM = re.compile(r"\s*([^=:/]*)=(.*)", re.DOTALL)
_PER_MODEL = (*Bounds.__struct_fields__, "server", "window")


def _about(description: str, **limits: Any) -> Meta:
    return Meta(description=description, **limits)


class Settings(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Each field with a description is also a flag and a MIDTHOUGHT_ variable."""

    upstream: (
        Annotated[str, _about("The model server's URL, with or without /v1. `serve` takes several, by name.")] | None
    ) = None
    upstreams: dict[str, str] = {}
    """More servers' URLs, each served at /to/NAME. `--upstream NAME=URL` fills it."""
    server: Annotated[str, _about("The server's profile, if detection gets it wrong.")] | None = None
    window: Annotated[int, _about("The context window in tokens, if the server does not tell.", gt=0)] | None = None
    max_thinking: (
        Annotated[int, _about("Tokens that a turn may think. Default: 65,536, or a larger cap.", gt=0)] | None
    ) = None
    answer_room: Annotated[int, _about("Tokens for the answer, beyond the thinking.", gt=0)] = 16_384
    max_recoveries: Annotated[int, _about("Recoveries in a turn, not counting resumes.", ge=0)] = 3
    wrap_up: Annotated[str, _about("The sentence that closes a thought.")] = words.WRAP_UP
    detect_loops: Annotated[bool, _about("Stop a model that repeats itself.")] = True
    raise_cap: Annotated[bool, _about("Raise the request's cap, so that fewer thoughts are cut.")] = True
    fit_budget: Annotated[bool, _about("Leave room for the answer when a thinking budget fills the cap.")] = True
    deadline: Annotated[float, _about("The run's time limit, such as 40m. Thoughts close before it.", gt=0)] | None = (
        None
    )
    observe: Annotated[bool, _about("Judge and record, but change no byte.")] = False
    label: Annotated[str, _about("A tag for this run's turns in the journal.")] = ""
    thoughts: Annotated[bool, _about("Keep the thoughts of troubled turns in the journal.")] = True
    carry: Annotated[bool, _about("Go on from an interrupted thought when its request comes again.")] = True
    stall_tokens: Annotated[int, _about("Alarm after this many tokens with no progress; 0 never.", ge=0)] = 500_000
    stall_minutes: Annotated[float, _about("Alarm after this many minutes with no progress; 0 never.", ge=0)] = 45
    stall_repeats: Annotated[int, _about("Alarm when a call and its result repeat this often; 0 never.", ge=0)] = 8
    stop_on_stall: Annotated[bool, _about("Stop the run on a stall, and not only warn.")] = False
    token_limit: Annotated[int, _about("Start no more turns after this many output tokens; 0 never.", ge=0)] = 0
    on_event: Annotated[str, _about("A shell command that gets each event as JSON on standard input.")] = ""
    journal_days: Annotated[float, _about("Prune turns older than this from the journal.", gt=0)] = 30
    journal_megabytes: Annotated[float, _about("Prune the oldest turns beyond this size.", gt=0)] = 500
    keep_alive: Annotated[float, _about("Send filler after this much silence.", gt=0)] = 60
    upstream_idle: Annotated[float, _about("Treat an upstream that is silent this long as gone.", gt=0)] = 3_600
    log_format: Annotated[Literal["text", "json"], _about("How log lines are written.")] = "text"
    host: Annotated[str, _about("The address to listen on.")] = "127.0.0.1"
    port: Annotated[int, _about("The port to listen on; 0 picks a free one.", ge=0, le=65_535)] = 8_484
    allow_hosts: Annotated[tuple[str, ...], _about("More Host names that a loopback guard answers to.")] = ()
    allow_origins: Annotated[tuple[str, ...], _about("Web origins that may use the guard.")] = ()
    drain: Annotated[float, _about("On SIGTERM, wait this long for running turns.", ge=0)] = 30
    models: dict[str, dict[str, Any]] = {}
    """Settings for the models whose name matches a glob pattern."""
    servers: dict[str, dict[str, Any]] = {}
    """The user's own server profiles. `like` names one to start from."""

    @property
    def carries(self) -> bool:
        return self.carry and self.thoughts and not self.observe

    def address(self) -> Address:
        if not self.upstream:
            raise UsageError("No upstream is set: pass --upstream http://localhost:8080, or set MIDTHOUGHT_UPSTREAM.")
        return Address.parse(self.upstream)

    def by_upstream(self) -> dict[str, Settings]:
        """The settings for each upstream, by its name. The one at the root has an empty name."""
        if not self.upstreams:
            return {"": self}
        # They describe one server, so they are the unnamed one's if there is such a one.
        others = msgspec.structs.replace(self, server=None, window=None) if self.upstream else self
        named = {name: msgspec.structs.replace(others, upstream=url) for name, url in self.upstreams.items()}
        return {"": self} | named if self.upstream else named

    def for_model(self, model: str) -> Settings:
        changes = {k: v for pattern, table in self.models.items() if fnmatch(model, pattern) for k, v in table.items()}
        return msgspec.structs.replace(self, **changes) if changes else self

    def bounds(self) -> Bounds:
        return Bounds(**{name: getattr(self, name) for name in Bounds.__struct_fields__})

    def profiles(self) -> list[ServerProfile]:
        """The user's own first, so that they win."""
        return [*(_own_profile(name, table) for name, table in self.servers.items()), *KNOWN]

    def chosen_profile(self) -> ServerProfile | None:
        return None if self.server is None else _named(self.server, self.profiles())

    def in_force(self) -> dict[str, object]:
        """What the journal keeps of them: nothing that could hold a secret."""
        return {name: getattr(self, name) for name in (*_PER_MODEL, "deadline", "observe")}


def load_settings(flags: Mapping[str, Any], config: Path | None = None, where: str = "on the command line") -> Settings:
    """Flags beat variables, which beat the file."""
    given = {name: value for name, value in flags.items() if value is not None and value != ()}
    variables = {name: value for name in Settings.__struct_fields__ if (value := os.environ.get(PREFIX + name.upper()))}
    path = config or _config_path()
    values = _checked(_read(path), f"in {path}") if path else {}
    chosen = _checked(variables, f"in a {PREFIX} variable") | _checked(given, where)
    models = {pattern: _model_table(pattern, table) for pattern, table in values.get("models", {}).items()}
    models = {pattern: {k: v for k, v in table.items() if k not in chosen} for pattern, table in models.items()}
    settings = msgspec.structs.replace(Settings(**(values | chosen)), models=models)
    for each in (settings, *(msgspec.structs.replace(settings, **table) for table in models.values())):
        each.profiles(), each.chosen_profile()
    return settings


def route_url(guard_url: str, name: str) -> str:
    """Where a guard serves the upstream of that name."""
    return guard_url + ROUTE_PREFIX + name if name else guard_url


def default_config_path() -> Path:
    """Where the settings file is.

    Never the working directory: a file in a cloned repository could send keys to any upstream.
    """
    home = os.environ.get(f"{PREFIX}HOME")
    return (Path(home).expanduser() if home else platformdirs.user_config_path("midthought")) / "config.toml"


def seconds(value: object) -> object:
    """`90`, `90s`, `40m` and `1.5h` as numbers. Anything else is left for validation to refuse."""
    found = re.fullmatch(r"\s*(\d+(?:\.\d+)?)\s*([smh]?)\s*", value) if isinstance(value, str) else None
    return float(found[1]) * _UNITS[found[2]] if found else value


def _config_path() -> Path | None:
    if named := os.environ.get(f"{PREFIX}CONFIG"):
        return Path(named)
    return path if (path := default_config_path()).is_file() else None


def _read(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise UsageError(f"Cannot read the settings file {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise UsageError(f"The settings file {path} is not UTF-8: save it again as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise UsageError(f"The settings file {path} is not valid TOML: {error}.") from None


def _checked(values: Mapping[str, Any], where: str) -> dict[str, Any]:
    values = {name.replace("-", "_"): value for name, value in values.items()}
    if "upstream" in values or "upstreams" in values:
        values |= _upstreams(values.get("upstream"), values.get("upstreams", {}), where)
    try:
        parsed = msgspec.convert({name: _plain(name, value) for name, value in values.items()}, Settings, strict=False)
    except msgspec.ValidationError as error:
        raise UsageError(f"A setting {where} is wrong: {str(error).replace('$.', '')}.") from None
    return {name: getattr(parsed, name) for name in values}


def _upstreams(given: object, table: object, where: str) -> dict[str, Any]:
    """Both settings, so that the servers named in one place replace all those of a weaker one."""
    if isinstance(given, str):
        given = given.split() if _NAMED_UPSTREAM.match(given) else [given]
    if not isinstance(given, list | tuple | None) or not isinstance(table, dict):
        return {}  # validation says what is wrong
    entries = [*table.items()]
    for each in given or ():
        found = _NAMED_UPSTREAM.match(each) if isinstance(each, str) else None
        entries.append((found[1], found[2]) if found else (None, each))
    named = dict(entries)
    if not all(name is None or _ROUTE_NAME.fullmatch(name) for name in named):
        raise UsageError(f"An upstream's name {where} is wrong: use letters, digits, dots, dashes and underscores.")
    for name in (name for name, url in table.items() if not isinstance(url, str)):
        raise UsageError(f"upstreams.{name} {where} is no URL. If it is a setting, move it above [upstreams].")
    if len(named) < len(entries):
        raise UsageError(f"Two upstreams {where} have the same name, or none: write each as NAME=URL.")
    return {"upstream": named.pop(None, None), "upstreams": named}


def _plain(name: str, value: object) -> object:
    if name.startswith("allow_") and isinstance(value, str):
        return value.replace(",", " ").split()
    if isinstance(getattr(Settings(), name, None), bool) and isinstance(value, str):
        return {"yes": True, "on": True, "no": False, "off": False}.get(value.lower(), value)
    return seconds(value) if name in DURATIONS else value


def _model_table(pattern: str, table: dict[str, Any]) -> dict[str, Any]:
    values = _checked(table, f"for the model {pattern!r}")
    if others := sorted(set(values) - set(_PER_MODEL)):
        raise UsageError(f"{others[0]} cannot be set per model: move it to the top of the settings file.")
    return values


def _own_profile(name: str, table: dict[str, Any]) -> ServerProfile:
    fields = dict(table)
    base = _named(fields.pop("like", "unknown"), list(KNOWN))
    try:
        return msgspec.convert(
            msgspec.to_builtins(base) | {"hosts": (), "signs": ()} | fields | {"name": name}, ServerProfile
        )
    except msgspec.ValidationError as error:
        raise UsageError(f"The server profile {name!r} is wrong: {str(error).replace('$.', '')}.") from None


def _named(name: str, profiles: list[ServerProfile]) -> ServerProfile:
    def key(text: str) -> str:
        return re.sub(r"[^a-z0-9]", "", str(text).lower())

    if found := next((profile for profile in profiles if key(profile.name) == key(name)), None):
        return found
    raise UsageError(f"There is no server profile {name!r}: choose from {', '.join(p.name for p in profiles)}.")
