"""How LiteLLM, which several harnesses are built on, finds the server for a model's name."""

from collections.abc import Mapping

from midthought.harnesses.base import Provider

GIVE_UP_STATUS = 404
"""LiteLLM's callers retry an error inside a stream, and some retry a 400. None retries what is not found."""

# For each prefix of a model's name: the variables that hold its URL, strongest first, and the URL without them.
_SERVERS = {
    "openai": (("OPENAI_BASE_URL", "OPENAI_API_BASE"), "https://api.openai.com/v1"),
    "anthropic": (("ANTHROPIC_API_BASE", "ANTHROPIC_BASE_URL"), "https://api.anthropic.com"),
    "deepseek": (("DEEPSEEK_API_BASE",), "https://api.deepseek.com/beta"),
    "openrouter": (("OPENROUTER_API_BASE",), "https://openrouter.ai/api/v1"),
    "hosted_vllm": (("HOSTED_VLLM_API_BASE",), ""),
    "lm_studio": (("LM_STUDIO_API_BASE",), ""),
}
# A name with no prefix is OpenAI's, unless it has one of these words.
_FAMILIES = dict.fromkeys(("claude", "sonnet", "opus", "haiku"), "anthropic")
_FAMILIES |= {"deepseek": "deepseek", "r1": "deepseek", "gemini": "gemini", "flash": "gemini", "grok": "xai"}


def prefix_of(model: str) -> str:
    if "/" in model:
        return model.partition("/")[0]
    return next((prefix for word, prefix in _FAMILIES.items() if word in model.lower()), "openai")


def provider(prefix: str, env: Mapping[str, str]) -> Provider:
    if prefix not in _SERVERS:
        return Provider(
            prefix, "", "no known variable moves its requests: name the model openai/NAME, with OPENAI_API_BASE"
        )
    names, default = _SERVERS[prefix]
    url = next(filter(None, map(env.get, names)), default)
    return Provider(prefix, url, "" if url else f"{names[0]} is not set")


def providers_in_use(env: Mapping[str, str]) -> list[Provider]:
    """Those that have been given a URL or a key."""
    given = (name for name, (names, _) in _SERVERS.items() if any(map(env.get, (*names, f"{name.upper()}_API_KEY"))))
    return [provider(prefix, env) for prefix in given]


def is_moved(prefix: str, env: Mapping[str, str]) -> bool:
    return any(map(env.get, _SERVERS[prefix][0]))


def variable_of(prefix: str, env: Mapping[str, str]) -> str:
    """The one to redirect by. In place of a default it is the weakest, so that a URL that we missed still wins."""
    return _SERVERS[prefix][0][0 if is_moved(prefix, env) else -1]
