"""A thought that the client did not wait for goes to the request that goes on with it, and to no other."""

import json
import sqlite3
from contextlib import ExitStack, closing

import pytest
from msgspec.structs import replace

from midthought.archives.journal.store import MIGRATIONS, default_path
from midthought.testing import Failure, Reply, prose
from tests.support import client
from tests.support.live import eventually, guard_for, journal, journal_bytes, served
from tests.support.requests import PATHS, WRITE, each_wire, history_field, request

THOUGHT = prose(900)
OPENING = THOUGHT[:200]
TASK = "Write the greeting that nobody else may read"
SESSION = {"x-midthought-session": "one"}
FIRST_TRY, RETRY = ({"x-stainless-retry-count": count} for count in "01")
CALLED = [("write", WRITE.arguments)]
HALF = 450


class Rig:
    """A model that stops in mid-thought whenever its client is about to be interrupted."""

    def __init__(self, scripted_model, cleanup):
        self._scripted_model, self._cleanup, self.pause, self.reply = scripted_model, cleanup, None, None

    def start(self, plays="llama.cpp", reply=None, quirks=None, **settings):
        self.reply = reply or Reply(THOUGHT, calls=(WRITE,))
        self.model = self._scripted_model(lambda _: replace(self.reply, pause=self.pause), plays, **(quirks or {}))
        self.guard = self.replica(**settings)
        return self

    def replica(self, **settings):
        return self._cleanup.enter_context(guard_for(self.model.url, **settings))

    def begin(self, guard, body, headers, wire="chat", frames=HALF):
        self.pause, asked = (frames, 600), len(self.model.streamed)
        response = guard.send(PATHS[wire], body, headers)
        eventually(lambda: any(sent.count(b"\n\n") >= frames for sent in self.model.streamed[asked:]))
        for _ in range(frames - 5):
            while response.readline() != b"\n":
                pass
        self.pause = None
        return response

    def interrupt(self, body, headers, wire="chat", frames=HALF):
        ended = len(self.guard.records)
        self.begin(self.guard, body, headers, wire, frames).close()
        eventually(lambda: len(self.guard.records) > ended)
        return self.guard.records[-1]

    def ask(self, body, headers, wire="chat", guard=None):
        with (guard or self.guard).send(PATHS[wire], body, headers) as response:
            return client.read(wire, response.status, response.read())

    @property
    def was_given_the_thought(self):
        return json.dumps(OPENING)[1:-1] in json.dumps(self.model.prompts[-1].body)


@pytest.fixture
def rig(scripted_model):
    with ExitStack() as cleanup:
        yield Rig(scripted_model, cleanup)


def task(wire="chat", *more, **fields):
    body = request(wire, ask=TASK, **fields)
    return body | {history_field(wire): [*body[history_field(wire)], *more]}


def assistant(text):
    return {"role": "assistant", "content": text}


def user(text):
    return {"role": "user", "content": text}


@pytest.mark.parametrize("wire", ["chat", "messages", "responses"])
@pytest.mark.parametrize("plays", ["llama.cpp", "unknown"])
def test_a_retry_gets_one_reply_that_holds_the_saved_thought_once(rig, wire, plays):
    lost = rig.start(plays).interrupt(task(wire), FIRST_TRY, wire)

    seen = rig.ask(task(wire), RETRY, wire)

    assert rig.was_given_the_thought and seen.calls == CALLED
    assert seen.thought.startswith(lost.thought) and seen.thought.count(OPENING) == 1
    assert eventually(lambda: rig.guard.records[1:])[0].carried_from == lost.id


def test_repeated_time_outs_add_up_to_a_finished_turn(rig):
    rig.start()
    for count in range(4):
        rig.interrupt(task(), {"x-stainless-retry-count": str(count)}, frames=200)
    before = rig.model.generated

    seen = rig.ask(task(), {"x-stainless-retry-count": "4"})

    assert (seen.thought, seen.calls) == (THOUGHT, CALLED)
    assert rig.model.generated - before < 200


def test_a_thought_that_came_in_the_text_is_given_back_in_the_text(rig):
    rig.start("unknown", quirks={"inline": "tags"}).interrupt(task(), SESSION)

    seen = rig.ask(task(), SESSION)

    assert seen.calls == CALLED and seen.text.startswith(f"<think>{OPENING}")
    assert seen.text.count("<think>") == seen.text.count("</think>")


@each_wire
@pytest.mark.parametrize("stub", [[], [{"role": "assistant", "content": "No response requested."}]], ids=["", "stub"])
def test_go_on_gets_the_thought_as_notes_before_the_users_words(rig, wire, stub):
    rig.start().interrupt(task(wire), SESSION, wire)

    seen = rig.ask(task(wire, *stub, user("Go on, but in French.")), SESSION, wire)

    assert rig.was_given_the_thought and rig.model.prompts[-1].text.endswith("Go on, but in French.")
    assert seen.calls == CALLED and OPENING not in seen.thought


def test_a_message_that_esc_gave_back_may_be_added_to(rig):
    rig.start().interrupt(task(), SESSION)

    rig.ask(request("chat", ask=f"{TASK} Go on."), SESSION)

    assert rig.was_given_the_thought and rig.model.prompts[-1].prefill is None


def test_notes_outlive_a_second_interruption(rig):
    rig.start().interrupt(task(), SESSION)
    rig.reply = Reply(second := prose(900, seed=1), calls=(WRITE,))
    rig.interrupt(task("chat", user("Go on.")), SESSION)

    rig.ask(task("chat", user("Go on."), user("And on.")), SESSION)

    assert rig.was_given_the_thought and second[:200] in rig.model.prompts[-1].text


OTHERS = {
    "another session": (SESSION, task(), {"x-midthought-session": "two"}),
    "another key": (SESSION | {"authorization": "Bearer a"}, task(), SESSION | {"authorization": "Bearer b"}),
    "another key's retry": ({"x-api-key": "a"}, task(), RETRY | {"x-api-key": "b"}),
    "another label's retry": ({"x-midthought-label": "a"}, task(), RETRY | {"x-midthought-label": "b"}),
    "another model": (SESSION, task(model="other"), SESSION),
    "another task": (SESSION, request("chat", ask="Write another."), SESSION),
    "a longer task": (FIRST_TRY, request("chat", ask=f"{TASK} twice"), RETRY),
    "a later turn, after a real reply": (
        SESSION,
        task("chat", assistant(prose(40, seed=7)), user("Now more.")),
        SESSION,
    ),
    "a later turn, after two": (SESSION, task("chat", *[assistant("Done."), user("More.")] * 2), SESSION),
    "an agent with other instructions": (
        {},
        task(messages=[{"role": "system", "content": "Be B."}, user(TASK), user("Go.")]),
        {},
    ),
    "a title": (SESSION, task(tools=False), SESSION),
    "a delegate": (SESSION, task(), SESSION | {"x-claude-code-agent-id": "helper"}),
    "a benchmark's next repeat": (FIRST_TRY, task(), FIRST_TRY),
    "a client that does not say that it retries": ({}, task(), {}),
    "another agent's later turn": ({}, task("chat", {"role": "assistant", "content": "Done."}, user("Now more.")), {}),
}


@pytest.mark.parametrize(("first_headers", "body", "headers"), OTHERS.values(), ids=OTHERS)
def test_the_thought_goes_to_nobody_else(rig, first_headers, body, headers):
    rig.start().interrupt(task(), first_headers)

    assert rig.ask(body, headers).thought == THOUGHT
    assert not rig.was_given_the_thought


def long_history(changed=None):
    said = [{"role": ("assistant", "user")[number % 2], "content": f"Step {number}."} for number in range(200)]
    return task(
        "chat", *(each | {"content": each["content"].upper()} if n == changed else each for n, each in enumerate(said))
    )


@pytest.mark.parametrize(
    ("headers", "changed", "is_given"),
    [({}, None, True), ({}, 100, False), (SESSION, 100, True), (SESSION, 1, False), (SESSION, 195, False)],
)
def test_only_a_session_may_have_had_the_middle_of_a_long_history_pruned(rig, headers, changed, is_given):
    rig.start().interrupt(long_history(), headers)

    rig.ask(long_history(changed), headers | RETRY)

    assert rig.was_given_the_thought == is_given


def test_a_turn_that_its_session_has_overtaken_leaves_nothing_behind(rig):
    with rig.start().begin(rig.guard, task(), SESSION):
        rig.ask(task(), SESSION)
    eventually(lambda: len(rig.guard.records) == 2)

    rig.ask(task("chat", user("Now more.")), SESSION)

    assert not rig.was_given_the_thought


@pytest.mark.parametrize("settings", [{}, {"max_recoveries": 0}], ids=str)
def test_if_the_server_refuses_the_thought_the_clients_own_request_is_sent(rig, settings):
    rig.start(raise_cap=False, **settings).interrupt(task(), SESSION)
    rig.model.script = lambda _: Failure(400, "No.") if rig.was_given_the_thought else rig.reply

    assert rig.ask(task(), SESSION).calls == CALLED and rig.model.prompts[-1].body == task()


def test_it_waits_for_its_own_caller_and_is_used_once(rig):
    rig.start().interrupt(task(), SESSION)
    given = []

    for body in (task(tools=False), task(), task()):
        rig.ask(body, SESSION)
        given.append(rig.was_given_the_thought)

    assert given == [False, True, False]


@pytest.mark.parametrize("settings", [{"observe": True}, {"thoughts": False}, {"carry": False}], ids=str)
def test_these_settings_carry_nothing(rig, settings):
    rig.start(**settings).interrupt(task(), SESSION)

    assert rig.ask(task(), SESSION).calls == CALLED and not rig.was_given_the_thought


@pytest.mark.parametrize(("plays", "wire"), [("anthropic", "messages"), ("openai", "responses")])
@pytest.mark.parametrize("more", [[], [user("Go on.")]], ids=["retry", "go on"])
def test_a_signed_or_hidden_thought_is_not_quoted(rig, plays, wire, more):
    rig.start(plays, server=plays).interrupt(task(wire), SESSION, wire, frames=6 if plays == "openai" else HALF)

    assert rig.ask(task(wire, *more), SESSION, wire).calls == CALLED and not rig.was_given_the_thought


def test_a_replica_goes_on_with_it_and_then_nobody_does(rig, caplog):
    lost = rig.start().interrupt(task(), SESSION)
    eventually(lambda: [record for record in journal() if record.outcome == "abandoned"])
    with closing(sqlite3.connect(default_path())) as file:
        eventually(lambda: file.execute("SELECT * FROM unfinished WHERE owner = ''").fetchall())

    with caplog.at_level("INFO", "midthought"):
        assert rig.ask(task(), SESSION, guard=rig.replica()).thought == THOUGHT and rig.was_given_the_thought
    rig.ask(task(), SESSION)

    assert not rig.was_given_the_thought and f"went on from {lost.id}" in caplog.text
    assert eventually(lambda: [record for record in journal() if record.carried_from == lost.id])


@pytest.mark.slow
def test_it_survives_kill_9_but_is_not_taken_from_a_guard_that_still_runs(rig):
    rig.start()
    headers = SESSION | {"authorization": "Bearer sk-private"}
    with served(rig.model.url) as doomed, rig.begin(doomed, task(), headers):
        eventually(journal)
        with closing(sqlite3.connect(default_path())) as file:
            eventually(lambda: file.execute("SELECT * FROM unfinished").fetchall())
        rig.ask(task(), headers)
        assert not rig.was_given_the_thought

    assert rig.ask(task(), headers).thought == THOUGHT and rig.was_given_the_thought
    assert b"nobody else" not in journal_bytes() and b"sk-private" not in journal_bytes()


def test_a_journal_of_format_1_opens_whole_and_can_then_carry(rig):
    default_path().parent.mkdir(parents=True, exist_ok=True)
    old = {"id": "0badcafe", "started": 4e9, "wire": "chat", "model": "m", "server": "vllm", "outcome": "gave_up"}
    with closing(sqlite3.connect(default_path())) as file, file:
        for statement in (*MIGRATIONS["turns and their thoughts"], "PRAGMA user_version = 1"):
            file.execute(statement)
        file.execute("INSERT INTO turns VALUES (?, ?, 1, ?)", (old["id"], old["started"], json.dumps(old)))
        file.execute("INSERT INTO thoughts VALUES (?, 0, ?)", (old["id"], b"An old thought."))
    (before,) = journal()

    rig.start().interrupt(task(), SESSION)
    rig.ask(task(), SESSION)

    assert rig.was_given_the_thought and before.thought == "An old thought." and before in journal()
