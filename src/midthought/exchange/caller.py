"""Who is asking, as far as a request shows. A `Caller` holds credentials and session ids only as hashes."""

import hashlib
import secrets
from collections.abc import Mapping

import msgspec

from midthought import jsonio
from midthought.record import Role
from midthought.wire.request import Request

LABEL_HEADER = "x-midthought-label"
_CREDENTIAL_HEADERS = ("authorization", "x-api-key", "api-key", "x-goog-api-key")
_SESSION_HEADERS = ("x-claude-code-session-id", "x-opencode-session-id", "thread-id", "session-id", "x-session-id")
_DELEGATE_HEADERS = ("x-claude-code-agent-id", "x-parent-session-id", "x-openai-subagent", "x-codex-parent-thread-id")
_CLAUDE_CODE_SUMMARY = b"<summary> block"  # it asks for a summary with its tools still on offer
_LONGEST_LABEL = 200
_SALT = secrets.token_hex(16)  # so that an identity in a log is no way to test guesses at a key


class Caller(msgspec.Struct, frozen=True):
    identity: str = ""
    """Differs between keys, sessions, delegates and labels."""
    session: str = ""
    label: str = ""
    role: Role = Role.MAIN
    wants_full_length: bool = False
    """pi takes a length stop below its cap for a full context, hides the reply and exits 0."""

    @classmethod
    def of(cls, request: Request, headers: Mapping[str, str], label: str = "") -> "Caller":
        """`headers` must ignore case."""
        session = next((headers[name] for name in _SESSION_HEADERS if name in headers), "")
        delegate = next((headers[name] for name in _DELEGATE_HEADERS if name in headers), None)
        label = headers.get(LABEL_HEADER, label)[:_LONGEST_LABEL]
        seat = digest(session, delegate or "") if session else ""
        identity = digest(_SALT, seat, label, *(headers.get(name, "") for name in _CREDENTIAL_HEADERS))
        role = Role.SIDE if _is_side_request(request) else Role.MAIN if delegate is None else Role.DELEGATE
        return cls(identity, seat, label, role, headers.get("user-agent", "").startswith("pi/"))

    def conversation(self, request: Request) -> str:
        """Stays the same through a compaction. With no session id, the system prompt tells agents apart."""
        prompt = None if self.session else request.get("system") or request.get("instructions") or _system(request)
        return digest(self.identity, request.model, jsonio.dumps(prompt))


def credentials_in(headers: Mapping[str, str]) -> dict[str, str]:
    """For probes of the upstream that the request itself goes to."""
    return {name: headers[name] for name in _CREDENTIAL_HEADERS if name in headers}


def digest(*parts: str | bytes) -> str:
    encoded = [part if isinstance(part, bytes) else part.encode(errors="surrogatepass") for part in parts]
    return hashlib.blake2b(b"\0".join(encoded), digest_size=8).hexdigest()


def _system(request: Request) -> object:
    first = request.item(0)
    return first if first.get("role") in ("system", "developer") else None


def _is_side_request(request: Request) -> bool:
    return not request.has_tools or _CLAUDE_CODE_SUMMARY in jsonio.dumps(request.history[-2:])
