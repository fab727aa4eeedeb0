"""Each harness's files, read as the turns that its model really gave."""

import json

import pytest

from midthought.archives.sessions import read_sessions
from tests.sessions.samples import DONE, DRAFT, LIST, LOOP, claude, cut, lines, pi, put, recorded, server_log, turn

RECORDED = {
    "healthy": ["answered"],
    "cut-thought": ["cut_draft"],
    "loop": ["loop"],
    "cut-call": ["cut_call", "cut_call", "answered"],
    "clean-empty": ["silent"],
}
RETRIES = {"cut-thought": 4, "loop": 4, "clean-empty": 2}


@pytest.fixture
def read(tmp_path):
    return lambda content, **limits: list(read_sessions(put(tmp_path / "file", content), **limits))


def verdicts(session):
    return [reply.verdict for reply in session.replies]


@pytest.mark.parametrize("name", RECORDED)
@pytest.mark.parametrize(
    "file", ["claude-code/%s.jsonl", "codex/%s.jsonl", "pi/%s.jsonl", "opencode/%s.json", "opencode/%s.db"]
)
def test_a_recorded_session(read, file, name):
    expected = RECORDED[name] * (RETRIES.get(name, 1) if "claude" in file else 1)
    if "codex" in file:
        expected = expected[:1]  # it stops at the first cut

    (session,) = read(recorded(file % name))

    assert verdicts(session) == ["answered", *expected]
    assert (session.directory, session.killed, len(session.writes())) == ("/home/user/demo", False, 1)
    for reply in session.replies:
        was_cut = reply.verdict not in ("answered", "silent")
        assert (reply.wall == "cap", reply.output_tokens == 1024) == (was_cut, was_cut)


@pytest.mark.parametrize("build", ["b8646", "b9222"])
def test_a_server_log_tells_the_cap_from_the_window(read, build):
    (served,) = read(recorded(f"llama-server/{build}-serve.log"))
    (interrupted,) = read(recorded(f"llama-server/{build}-interrupted.log"))

    walls = [(reply.output_tokens, reply.wall) for reply in served.replies if reply.wall]
    assert walls == [(8192, "cap"), (4096, "cap"), (9341, "window"), (1024, "cap")]
    assert served.window.tokens == 9472
    assert verdicts(interrupted) == ["unknown", "dropped", "context_full", "unknown"]


def test_a_larger_reply_later_in_a_log_does_not_hide_a_cap_hit(read):
    (log,) = read(recorded("llama-server/b9222-claude-code.log"))
    assert [reply.wall for reply in log.replies] == ["cap", None, None]


def test_a_round_size_among_many_like_it_is_chance(read):
    (log,) = read(server_log(*range(900, 1100), 8192))
    assert [reply.output_tokens for reply in log.replies if reply.wall] == [8192]


def test_a_length_stop_below_an_earlier_reply_is_the_window(read):
    content = pi(turn(call=LIST, tokens=6_000), cut(tokens=1_200))

    (session,) = read(content)
    (told,) = read(content, cap=1_200)

    assert (verdicts(session)[1], session.window.tokens, session.window.source) == ("context_full", 2_201, "inferred")
    assert verdicts(told)[1] == "cut_draft"


def test_a_first_reply_that_fills_the_window_is_no_cap_hit(read):
    assert verdicts(*read(pi(cut(tokens=130, prompt=32_638)))) == ["context_full"]
    assert verdicts(*read(pi(cut(tokens=137, prompt=29_863)), window=30_000)) == ["context_full"]


def test_a_cut_that_the_server_called_a_clean_stop(read):
    assert verdicts(*read(pi(turn(DRAFT, tokens=8_192)))) == ["cut_draft"]
    assert verdicts(*read(pi(turn(DRAFT, tokens=8_190)))) == ["silent"]
    assert verdicts(*read(pi(turn(DRAFT, tokens=8_190)), cap=8_190)) == ["cut_draft"]


def test_only_what_the_model_was_last_writing_can_loop(read):
    (session,) = read(pi(turn(LOOP, "Done."), turn(text=LOOP), cut("", text=LOOP), cut("", text=f"<think>{DRAFT}")))
    assert verdicts(session) == ["answered", "answered", "loop", "cut_draft"]


def test_a_refused_prompt_is_a_full_context_but_no_turn(read):
    refusal = turn(
        stop="error", tokens=0, prompt=0, errorMessage="request exceeds the available context size (8192 tokens)"
    )
    quoted = turn(call=LIST, result="Prompt is too long")

    (session,) = read(pi(quoted, refusal, DONE))

    assert [(reply.verdict, reply.generated) for reply in session.replies][:2] == [
        ("answered", True),
        ("context_full", False),
    ]


def test_pi_events_count_each_message_once_and_keep_a_killed_thought(read):
    message = json.loads(DONE)["message"]
    partial = message | {"content": [{"type": "thinking", "thinking": "So far"}]}
    whole = [
        {"type": kind, "message": message} for kind in ("message_start", "message_update", "message_end", "turn_end")
    ]

    (session,) = read(pi(lines(*whole, whole[0], {"type": "message_update", "message": partial})))

    assert (verdicts(session), session.replies[1].thought, session.killed) == (["answered", "dropped"], "So far", True)


THINKING = {"type": "thinking", "thinking": DRAFT}
TEXT = {"type": "text", "text": "Done."}


def test_claude_with_no_stop_reason_is_unknown_until_something_says_more(read):
    complaint = {"type": "text", "text": "API Error: Claude's response exceeded the 4096 output token maximum."}
    ended = {"type": "result", "sessionId": "main", "stop_reason": "end_turn", "usage": {"output_tokens": 9_999}}
    records = [
        claude(1, TEXT, tokens=2),
        claude(2, THINKING),
        claude(3, complaint, model="<synthetic>"),
        claude(4, TEXT),
    ]

    (session,) = read(lines(*records, ended))

    assert verdicts(session) == ["unknown", "cut_draft", "answered"]
    assert [reply.output_tokens for reply in session.replies] == [None] * 3


def test_claude_partial_messages_give_the_ending(read):
    def event(**fields):
        return {"type": "stream_event", "sessionId": "main", "event": fields}

    start = event(type="message_start", message={"id": "msg_1", "model": "m"})
    end = event(type="message_delta", delta={"stop_reason": "max_tokens"}, usage={"output_tokens": 2_048})

    (session,) = read(lines(start, claude(1, THINKING), end))

    assert [(reply.verdict, reply.output_tokens) for reply in session.replies] == [("cut_draft", 2_048)]


@pytest.mark.parametrize("mark", [{"isSidechain": True, "agentId": "a"}, {"parent_tool_use_id": "a"}])
def test_a_delegated_task_is_a_session_of_its_own(read, mark):
    nested = {"type": "progress", "data": {"message": claude(9, THINKING, "max_tokens", 1_024)}}

    main, task = read(lines(claude(1, TEXT, "end_turn"), nested, claude(2, THINKING, "max_tokens", 1_024, **mark)))

    assert (verdicts(main), verdicts(task), task.parent) == (["answered"], ["cut_draft"], main.id)


def test_codex_without_usage_records_uses_the_rise_in_its_total(read):
    records = recorded("codex/cut-thought.jsonl").splitlines(keepends=True)
    old = b"".join(line * (1 + (b'"token_count"' in line)) for line in records if b"token_usage_record" not in line)

    (session,) = read(old)

    assert [(reply.verdict, reply.output_tokens) for reply in session.replies] == [
        ("answered", 40),
        ("cut_draft", 1024),
    ]


def test_opencode_events_between_a_runners_own_lines(read):
    def event(kind, **part):
        return {"type": kind.replace("-", "_"), "sessionID": "ses_1", "part": {"type": kind, "messageID": "m", **part}}

    old_usage = {"total": 1_500, "input": 400, "output": 1_000, "reasoning": 1_000, "cache": {"read": 100}}
    overflow = {"type": "error", "sessionID": "ses_1", "error": {"name": "ContextOverflowError", "data": {}}}
    steps = [
        event("step-start"),
        event("reasoning", text=DRAFT),
        event("step-finish", reason="length", tokens=old_usage),
    ]

    steps += [event("step-start"), event("step-finish", reason="tool-calls")]

    (session,) = read(b'starting\n{\n  "config": 1\n}\n' + lines(*steps, overflow, event("step-start")) + b"TIMEOUT\n")

    assert verdicts(session) == ["cut_draft", "answered", "context_full", "dropped"]
    assert (session.replies[0].output_tokens, session.killed, session.damage.records) == (1_000, True, 0)


@pytest.mark.parametrize(
    ("command", "writes"),
    [
        ("cat > a.py <<'END'\nx\nEND", True),
        ("cd src && sed -i s/a/b/ a.py", True),
        ('echo "a" >> "notes.md"', True),
        ("ls\nnode -e 'fs.writeFileSync(a, b)'", True),
        ("ls;mv a b", True),
        ("make | tee build.txt", True),
        ("python - <<END\nopen('a', 'w').write('x')\nEND", True),
        ("go test ./... 2>&1 | tail -n 5", False),
        ("grep -n 'a > b' a.py > /dev/null", False),
        ("python - <<END\nprint(a > b)\nEND", False),
        ("sed -n 1,5p my-api", False),
        ("git status; cat rm.txt", False),
    ],
)
def test_which_shell_commands_write(read, command, writes):
    (session,) = read(pi(turn(call=("bash", {"command": command})), DONE))
    assert bool(session.writes()) is writes


def test_a_write_that_failed_wrote_nothing(read):
    (session,) = read(pi(turn(call=("edit", {"path": "a"}), failed=True), DONE))
    assert not session.writes()


def user(content, **fields):
    return {"type": "user", "message": {"role": "user", "content": content}, "sessionId": "main"} | fields


def test_a_first_prompt_with_the_id_of_an_earlier_session_is_no_session(read):
    (session,) = read(lines(user("Carry out the plan.", sessionId="planner"), claude(1, TEXT, "end_turn")))
    assert (session.id, session.killed) == ("main", False)


def test_a_blank_reply_that_the_user_interrupted_was_dropped(read):
    (session,) = read(lines(claude(1, THINKING), user("[Request interrupted by user]")))
    assert verdicts(session) == ["dropped"]


@pytest.mark.parametrize("failed", [False, True])
def test_a_delegates_write_that_is_nested_in_progress_is_its_parents(read, failed):
    task, edit = ({"type": "tool_use", "id": name, "name": name, "input": {}} for name in ("Task", "Edit"))
    nested = [claude(2, edit), user([{"type": "tool_result", "tool_use_id": "Edit", "is_error": failed}])]
    progress = [{"type": "progress", "sessionId": "main", "data": {"message": each}} for each in nested]

    (session,) = read(lines(claude(1, task, "tool_use"), *progress, claude(3, TEXT, "end_turn")))

    assert (len(session.replies), bool(session.writes())) == (2, not failed)


def test_records_with_no_line_break_between_them(read):
    (session,) = read(pi() + (DONE + cut()).replace(b"}\n", b"}"))
    assert (verdicts(session), session.damage.records) == (["answered", "cut_draft"], 0)


@pytest.mark.parametrize(("kept", "killed"), [(2, False), (1, True)])
def test_codex_is_done_at_its_answer_and_not_at_a_call(read, kept, killed):
    records = recorded("codex/healthy.jsonl").splitlines(keepends=True)
    counts = [n for n, line in enumerate(records) if b'"type":"token_usage_record"' in line]

    (session,) = read(b"".join(records[: counts[kept - 1] + 1]))

    assert session.killed is killed
