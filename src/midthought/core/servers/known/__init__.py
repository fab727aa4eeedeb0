"""The servers that midthought knows. To add one, describe and list it in `hosted.py` or `self_hosted.py`."""

from fnmatch import fnmatch
from functools import lru_cache

from midthought.core.servers.known.fields import NO_THINKING_ANYWHERE
from midthought.core.servers.known.hosted import HOSTED
from midthought.core.servers.known.self_hosted import SELF_HOSTED
from midthought.core.servers.profile import ErrorPhrases, ServerProfile

UNKNOWN = ServerProfile(
    "unknown",
    no_thinking=NO_THINKING_ANYWHERE,  # A guess, which suits the usual self-hosted servers. A refusal takes it back.
    errors=ErrorPhrases(
        max_cap=(r"less than or equal to `?(\d+)",),  # from a server that validates with a schema
        window=(r"prompt token count of \d+ exceeds the limit of (\d+)",),  # GitHub Copilot
        overflow=("context length of only", "input is too long"),  # the second is Bedrock's
    ),
)

KNOWN = (*SELF_HOSTED, *HOSTED, UNKNOWN)
_HIDDEN_MODELS = [pattern for profile in KNOWN for pattern in profile.hidden_models]


@lru_cache(256)
def hides_thought_by_name(model: str) -> bool:
    return any(fnmatch(model.lower(), pattern) for pattern in _HIDDEN_MODELS)
