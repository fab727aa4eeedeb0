"""From the facts to the traps. An error means that, as it is set up, the harness will lose turns."""

from collections.abc import Iterator
from typing import Literal

import msgspec

from midthought.core.policy.bounds import THINKING_CEILING, leaves_no_room
from midthought.core.servers.profile import Checkup
from midthought.guard.doctor.clients import Client
from midthought.guard.doctor.server import ServerFacts

AMPLE_CAP = 32_768
_LEAST_WINDOW = 16_384
"""An agent's tools and instructions alone can take half of this."""
_LEAST_CAP = 8_192


class Finding(msgspec.Struct, frozen=True):
    level: Literal["error", "warning"]
    check: str
    problem: str
    fix: str


def find(facts: ServerFacts, checkup: Checkup, clients: list[Client], deadline: float | None) -> list[Finding]:
    found = [*_of_server(facts, checkup, clients), *_of_time(facts, clients, deadline)]
    found += [finding for client in clients for finding in _of_client(client, facts, checkup)]
    return sorted(found, key=lambda finding: finding.level)


def applied_cap(facts: ServerFacts, cap: int | None) -> int | None:
    """Where a reply really ends, for a request with this cap."""
    limits = [cap if cap and facts.honours_cap else facts.default_cap, facts.max_cap]
    return min((limit for limit in [*limits, None if facts.shifts_context else facts.window] if limit), default=None)


def full_cap(facts: ServerFacts, clients: list[Client]) -> int:
    """The longest reply that any of the clients can get, or that the guard allows one with no limit."""
    caps = [client.limits.cap.tokens for client in clients] or [THINKING_CEILING]
    return max(applied_cap(facts, cap) or THINKING_CEILING for cap in caps)


def _of_server(facts: ServerFacts, checkup: Checkup, clients: list[Client]) -> Iterator[Finding]:
    if facts.window and facts.window < 2 * AMPLE_CAP:
        effect = "it silently drops the start of the task" if facts.shifts_context else "the turn ends with nothing"
        yield Finding(
            "error" if facts.window <= _LEAST_WINDOW else "warning",
            "window",
            f"The window is {facts.window:,} tokens. When a prompt and a long thought fill it, {effect}.",
            f"Raise {checkup.window_setting} to {2 * AMPLE_CAP} or more. {checkup.window_remark}".rstrip(),
        )
    if facts.default_cap and facts.default_cap < THINKING_CEILING:
        uncapped = any(client.limits.cap.tokens is None and not client.limits.cap.setting for client in clients)
        yield Finding(
            "error" if uncapped or (not clients and facts.default_cap < _LEAST_CAP) else "warning",
            "default_cap",
            f"A request with no cap, as Codex sends, is cut at {facts.default_cap:,} tokens.",
            f"Raise {checkup.default_cap_setting} to {THINKING_CEILING}, or remove it.",
        )
    if facts.max_cap and facts.max_cap < _LEAST_CAP:
        problem = f"The server ends every reply at {facts.max_cap:,} tokens, whatever cap it is sent."
        yield Finding("error", "max_cap", problem, f"Raise the server's output limit to {AMPLE_CAP} or more.")
    if facts.honours_cap is False:
        problem = "The server ignores the request's cap, so only the window ends a runaway thought."
        yield Finding(
            "warning", "cap_ignored", problem, "Run under midthought, and set --max-thinking if you want less."
        )
    if facts.budget == "overridden":
        yield _of_server_budget(facts, checkup, clients)
    elif facts.budget == "ignored":
        problem = "A thinking budget in the request did not end the thought."
        fix = f"Bound it with midthought's --max-thinking, and check that {checkup.budget_setting} is below the cap."
        yield Finding("warning", "budget_ignored", problem, fix)
    if facts.messages_budget == "ignored":
        problem = "On Messages, which Claude Code uses, `thinking.budget_tokens` did not end the thought."
        yield Finding("warning", "budget_ignored", problem, "Bound it with midthought's --max-thinking.")
    if facts.temperature == 0:
        problem = "Sampling is greedy unless the client sets a temperature. Reasoning models then fall into loops."
        yield Finding("warning", "greedy", problem, f"Set {checkup.temperature_setting} to 0.6.")


def _of_server_budget(facts: ServerFacts, checkup: Checkup, clients: list[Client]) -> Finding:
    budget, setting = facts.server_budget or facts.server_budget_above or 0, checkup.budget_setting
    caps = [applied_cap(facts, client.limits.cap.tokens) for client in clients] or [facts.default_cap]
    if tight := [cap for cap in caps if cap and leaves_no_room(budget, cap)]:
        return _no_room(budget, min(tight), "the cap", setting, "The server")
    if facts.server_budget is None:
        problem = f"The server sets a request's thinking budget aside for one of its own, above {budget:,} tokens."
        most = min(filter(None, caps), default=AMPLE_CAP) * 3 // 4
        return Finding("warning", "server_budget", problem, f"Check that {setting} is at most {most}, or remove it.")
    problem = f"The server ends every thought at about {budget:,} tokens, whatever budget it is sent."
    return Finding("warning", "server_budget", problem, f"If that is not meant, remove {setting}.")


def _of_client(client: Client, facts: ServerFacts, checkup: Checkup) -> Iterator[Finding]:
    name, (cap, window, budget) = client.label, (client.limits.cap, client.limits.window, client.limits.thinking_budget)
    applied = applied_cap(facts, cap.tokens)
    if budget.tokens and applied and leaves_no_room(budget.tokens, applied):
        yield _no_room(budget.tokens, applied, cap.setting or checkup.default_cap_setting, budget.setting, name)
    if cap.tokens and facts.max_cap and cap.tokens > facts.max_cap:
        problem = f"{name} asks for {cap.tokens:,} tokens, and the server allows {facts.max_cap:,}."
        yield Finding("error", "cap_too_large", problem, f"Set {cap.setting} to {facts.max_cap}.")
    elif cap.tokens and cap.tokens < 25_000:
        problem = f"{name}'s cap is {cap.tokens:,} tokens, which a long thought outgrows."
        fix = f"Set {cap.setting} to {min(AMPLE_CAP, facts.max_cap or AMPLE_CAP)}, or run under midthought."
        yield Finding("error" if cap.tokens < _LEAST_CAP else "warning", "cap_low", problem, fix)
    if cap.tokens and facts.window and cap.tokens > facts.window and facts.refuses_cap_above_window:
        problem = f"{name}'s cap ({cap.tokens:,}) is above the window ({facts.window:,}), so every request is refused."
        fix = f"Set {cap.setting} to {facts.window // 2}, or run under midthought, which lowers it."
        yield Finding("error", "cap_too_large", problem, fix)
    elif cap.tokens and facts.window and cap.tokens >= facts.window:
        problem = f"{name}'s cap ({cap.tokens:,}) is beyond the window ({facts.window:,}), so a long thought fills it."
        fix = f"Raise {checkup.window_setting} to {2 * cap.tokens}, or set {cap.setting} to {facts.window // 2}."
        yield Finding("error", "cap_beyond_window", problem, fix)
    if window.tokens and facts.window and window.tokens > facts.window:
        problem = f"{name} assumes a window of {window.tokens:,}, not {facts.window:,}, so it compacts too late."
        yield Finding("warning", "window_mismatch", problem, f"Set {window.setting} to {facts.window}.")


def _no_room(budget: int, cap: int, cap_setting: str, budget_setting: str, owner: str) -> Finding:
    return Finding(
        "error",
        "budget_fills_cap",
        f"{owner}'s thinking budget ({budget:,}) leaves no room under the cap ({cap:,}): "
        "a reply that uses its whole budget cannot answer.",
        f"Raise {cap_setting} to {2 * max(budget, cap)}, or lower {budget_setting} to {cap // 2}.",
    )


def _of_time(facts: ServerFacts, clients: list[Client], deadline: float | None) -> Iterator[Finding]:
    cap, rate = full_cap(facts, clients), facts.tokens_per_second
    if deadline and rate and cap / rate > deadline:
        yield Finding(
            "error",
            "deadline",
            f"A reply of {cap:,} tokens takes {duration(cap / rate)}, and the deadline is {duration(deadline)}.",
            f"Run with `midthought run --deadline {deadline:g}s`, which closes the thought in time, "
            f"or with --max-thinking {max(int(deadline * rate / 2), 1)}.",
        )


def duration(seconds: float) -> str:
    return f"{seconds:.3g} s" if seconds < 120 else f"{seconds / 60:.0f} min"
