"""Thoughts, calls and notices that arrive as text, and answers that only talk about them."""

import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from midthought.core.markup.calls import ENVELOPES, leaked_call
from midthought.core.markup.thoughts import HEADERS, MARKERS
from midthought.core.policy import words
from midthought.core.reading.inline import InlineThought
from midthought.testing import Reply, prose, sequence
from tests.support.requests import WRITE, each_wire, next_request, request
from tests.support.table import Table

ACT, CALLED = Reply(calls=(WRITE,)), [("write", WRITE.arguments)]
BARE = '{"name": "write", "arguments": {"path": "a.py", "content": """x = 1"""}}'
BAR = "\uff5c"
LEAKS = {
    "hermes": f"<tool_call>\n{BARE}\n</tool_call>",
    "unclosed": f"<tool_call>\n{BARE[:40]}",
    "only the envelope": "I will write it.\n<tool_call>",
    "qwen coder": "<function=write>\n<parameter=path>\na.py\n</parameter>\n</function>",
    "glm": "Writing it now.<tool_call>write<arg_key>path</arg_key><arg_value>a.py</arg_value></tool_call>",
    "mistral": '[TOOL_CALLS]write[ARGS]{"path": "a.py"}',
    "deepseek": f'<{BAR}DSML{BAR}tool_calls>\n<{BAR}DSML{BAR}invoke name="write">\n</{BAR}DSML{BAR}invoke>',
    "harmony": '<|channel|>commentary to=functions.write <|constrain|>json<|message|>{"path": "a.py"}<|call|>',
    "kimi": '<|tool_calls_section_begin|><|tool_call_begin|>functions.write:0<|tool_call_argument_begin|>{"a": 1}',
    "minimax": '<minimax:tool_call>\n<invoke name="write">\n</invoke>\n</minimax:tool_call>',
    "gemma": '<|tool_call>call:write{path:<|"|>a.py<|"|>}<tool_call|>',
    "llama": '<|python_tag|>{"name": "write", "parameters": {"path": "a.py"}}',
    "another tool's name": '<tool_call>{"name": "write_file", "arguments": {}}</tool_call>',
    "after a space": '[TOOL_CALLS] write[ARGS]{"path": "a.py"}',
    "with an id": f'<tool_call id="1">{BARE}</tool_call>',
    "pythonic": '[write(path="a.py")]',
    "tags named for the tool": "<write>\n<path>a.py</path>\n</write>",
    "bare": BARE,
    "bare, with its name last": json.dumps({"arguments": {"path": "a.py", "content": prose(90)}, "name": "write"}),
    "bare, in the line": f"I will write it now: {BARE}",
    "bare, and flat": '{"name": "write", "path": "a.py"}',
    "bare, over lines": json.dumps({"name": "write", "arguments": {"path": "a.py"}}, indent=2),
    "bare, in a list": f"[{BARE}]",
    "bare, after a sentence": f"I will write the file.\n\n{BARE}",
    "a code block and nothing else": f"```json\n{BARE}\n```",
    "arguments alone": '{"path": "a.py", "content": "x = 1"}',
    "arguments in Python's quotes": "[{'type': 'file', 'path': 'a.py', 'content': 'x = 1'}]",
    "arguments in a code block": '```json\n{"tool": {"path": "a.py", "content": "x = 1"}}\n```',
    "with a false claim": f"<tool_call>\n{BARE}\n</tool_call>\nI have written the file.",
}
QUOTATIONS = {
    "code span": f"Qwen writes `<tool_call>{BARE}</tool_call>` for that.",
    "code block": f"The parser expects this:\n\n```\n<tool_call>\n{BARE}\n</tool_call>\n```",
    "json block": f"The request would be:\n\n```json\n{BARE}\n```",
    "subject": "<tool_call> is the tag that opens a call to write a file.",
    "in a sentence": "The bug was that <tool_call> and <function=write> were never stripped from the text.",
    "at the end": "The opening tag is <tool_call>",
    "an example in a sentence": f"For example: <tool_call>{BARE}</tool_call> would write the file.",
    "between paragraphs": f"The model printed this:\n\n<tool_call>\n{BARE}\n</tool_call>\n\nSo the parser is off.",
    "indented": f"It printed:\n\n    <tool_call>{BARE}</tool_call>",
    "quoted": f"It printed:\n\n> <tool_call>{BARE}</tool_call>",
    "a longer fence": f"See:\n````md\n```\n<tool_call>{BARE}</tool_call>\n```\n````",
    "a list of markers": "- Hermes: <tool_call>\n- Mistral: [TOOL_CALLS]",
    "an end token": "The answer is 4.<|end|>",
    "a remark in brackets": "(The response is incomplete)\nThe student omits step 3.",
    "a remark about the tag": "<think> Tags are used for thoughts.",
    "other json": '{"name": "Ada", "arguments": {"for": 1}}',
    "data with one of a tool's keys": '{"path": "a.py", "lines": 3}',
    "arguments, and what they mean": '{"path": "a.py", "content": ""}\n\nThat would empty the file.',
    "a tool's definition": '{"name": "write", "parameters": {"properties": {}}}',
    "opening tag": "<think> is the tag that this template puts before the reasoning.",
    "both tags": "<think> opens a thought, which ends with </think>",
    "closing tag": "</think> is what ends the thought.",
    "closing tag in a block": "The template ends with:\n```\n</think>\n```",
    "closing tag after a colon": "The template ends with:\n</think>",
    "brackets": "[Truncated output](docs/cut.md) explains the token cap.",
}


@each_wire
@pytest.mark.parametrize("stream", [True, False])
@pytest.mark.parametrize("name", LEAKS)
def test_a_call_that_comes_out_as_text_is_asked_for_again_and_never_replayed(wire, stream, name):
    guard, body = Table(sequence(Reply("So.", LEAKS[name]), ACT), "llama.cpp"), request(wire, stream=stream)

    played = guard.play(wire, body)
    (following,) = guard.play(wire, next_request(wire, body, played.seen)).asked

    assert (played.story, played.seen.calls) == (["leaked_call close", "answered deliver"], CALLED)
    assert played.asked[1]["tool_choice"] in ("required", {"type": "any"})
    assert guard.model.prompts[1].cap <= 1024, "a reply that cannot end was given all the room"
    assert not re.search(r"a\.py|tool_call>|DSML|midthought", json.dumps(following))


@each_wire
@pytest.mark.parametrize("name", ["hermes", "bare", "bare, over lines", "mistral", "deepseek"])
def test_one_that_opens_the_text_never_reaches_the_client(wire, name):
    played = Table(sequence(Reply("So.", LEAKS[name]), ACT)).play(wire, request(wire))

    assert (played.seen.text, played.seen.calls) == ("", CALLED)


@each_wire
@pytest.mark.parametrize("name", ["bare, after a sentence", "with a false claim", "json block", "other json"])
def test_nor_does_any_in_a_follow_up(wire, name):
    script = sequence(Reply(prose(50), end="cap"), Reply(text=(LEAKS | QUOTATIONS)[name]), ACT)

    played = Table(script, "llama.cpp", raise_cap=False, max_thinking=2048).play(wire, request(wire))

    assert (played.story[1], played.seen.text, played.seen.calls) == ("leaked_call close", "", CALLED)


@each_wire
def test_nor_a_copy_of_the_call_that_then_comes(wire):
    script = sequence(Reply("So.", BARE), Reply(text=f"Writing it.\n{BARE}", calls=(WRITE,)))

    seen = Table(script, "llama.cpp").play(wire, request(wire)).seen

    assert (seen.text.strip(), seen.calls) == ("Writing it.", CALLED)


def test_a_server_that_refuses_the_constraint_is_asked_without_it():
    played = Table(sequence(Reply("So.", BARE), ACT), quirks={"refuses": ("tool_choice",)}).play(
        "chat", request("chat")
    )

    assert played.seen.calls == CALLED and "tool_choice" not in played.asked[-1]


@pytest.mark.parametrize(
    ("wire", "stop", "calls"), [("chat", b'"stop"', b'"tool_calls"'), ("messages", b"end_turn", b"tool_use")]
)
def test_a_call_that_is_announced_and_not_sent_is_asked_for(wire, stop, calls):
    def announce(_, frames):
        return [frame.replace(stop, calls) for frame in frames]

    played = Table(sequence(Reply(text="First the total."), ACT), meddle=announce).play(wire, request(wire))

    assert played.seen.calls == CALLED and "tool_choice" in played.asked[1]


@each_wire
@pytest.mark.parametrize("thought", ["", "They ask about the format."])
@pytest.mark.parametrize("name", QUOTATIONS)
def test_an_answer_that_quotes_markup_is_untouched_and_changes_no_later_turn(wire, thought, name):
    guard = Table(sequence(Reply(thought, QUOTATIONS[name]), Reply(text=prose(3000))))

    played, later = guard.play(wire, request(wire)), guard.play(wire, request(wire))

    assert (played.story, played.body) == (["answered deliver"], played.upstream[0])
    assert later.story == ["cut_text pass_cut"]


@pytest.mark.parametrize(
    "fields",
    [
        {"tools": False},
        {"tool_choice": "none"},
        {"response_format": {"type": "json_object"}},
        {"stop": ["</tool_call>"]},
        {"ask": "Show me a raw <tool_call> for the write tool."},
    ],
)
def test_markup_is_the_answer_for_a_client_that_asks_for_it_or_reads_it_itself(fields):
    played = Table(Reply("So.", LEAKS["hermes"])).play("chat", request("chat", **fields))

    assert (played.story, played.body) == (["answered deliver"], played.upstream[0])


@pytest.mark.parametrize("fields", [{"ask": "Reply in <reasoning> tags and nothing else."}, {"grammar": "root ::= x"}])
def test_so_is_a_text_in_tags_that_it_asked_for(fields):
    played = Table(Reply(text="<reasoning>It is 4.</reasoning>")).play("chat", request("chat", **fields))

    assert (played.story, played.body) == (["answered deliver"], played.upstream[0])


def test_and_data_that_it_asked_for_though_the_keys_are_a_tools():
    played = Table(Reply("So.", LEAKS["arguments alone"])).play("chat", request("chat", ask="List them as JSON."))

    assert (played.story, played.body) == (["answered deliver"], played.upstream[0])


def test_also_after_a_rescue():
    script = sequence(Reply(prose(50), end="cap"), Reply(text=QUOTATIONS["other json"]), ACT)

    played = Table(script, raise_cap=False).play("chat", request("chat", ask="Give her as JSON."))

    assert (played.seen.text, played.seen.calls) == (QUOTATIONS["other json"], [])


def test_another_stop_string_does_not_make_markup_an_answer():
    played = Table(sequence(Reply("So.", BARE), ACT)).play("chat", request("chat", stop=["<|im_end|>"]))

    assert played.seen.calls == CALLED


@pytest.mark.parametrize(
    "text", ["<|im_end|>", "</parameter>\n</function>\n</tool_call>", "\u200b", "Hm, more.\n</think>\n"]
)
def test_special_tokens_and_the_end_of_a_spilt_thought_are_no_answer(text):
    assert Table(sequence(Reply("So.", text), ACT)).play("chat", request("chat")).seen.calls == CALLED


@pytest.mark.parametrize("stream", [True, False])
def test_a_closing_tag_in_the_middle_of_a_first_attempts_text_is_left_out(stream):
    def one_token(_, frames):
        return [frame.replace(b"TAG", b"</think>") for frame in frames]

    reply = Reply("So.", f"It is 4.\n{'TAG' if stream else '</think>'}\nIt is 4.")

    played = Table(reply, meddle=one_token).play("chat", request("chat", stream=stream))

    assert played.seen.text.split() == ["It", "is", "4."] * 2


@pytest.mark.parametrize("opener", MARKERS)
@pytest.mark.parametrize(("end", "verdict"), [("stop", "silent"), ("cap", "cut_draft")])
def test_a_thought_in_any_familys_markers_is_no_answer(opener, end, verdict):
    guard = Table(sequence(Reply(text=opener + prose(90), end=end), ACT))

    played = guard.play("chat", request("chat"))

    assert (played.record.verdict, played.seen.calls) == (verdict, CALLED)
    assert played.seen.text == f"{opener}{prose(90)}{MARKERS[opener]}\n" and prose(90) in guard.model.prompts[1].text


@pytest.mark.parametrize(("opener", "closer"), MARKERS.items())
@pytest.mark.parametrize("opened", [True, False])
def test_what_follows_the_closing_marker_is(opener, closer, opened):
    def play(answer):
        return Table(Reply(text=f"{opener * opened}{prose(20)}.{closer}{answer}")).play("chat", request("chat"))

    empty = "<|start|>assistant" if closer == "<|end|>" else "\n"
    assert (play(empty).record.verdict, play("Done.").story) == ("silent", ["answered deliver"])


def test_harmonys_headers_are_no_answer_either():
    text = "<|channel|>analysis<|message|>Hm.<|end|><|start|>assistant<|channel|>final<|message|>"

    assert Table(Reply(text=text)).play("chat", request("chat")).record.verdict == "silent"


@each_wire
@pytest.mark.parametrize("stream", [True, False])
@pytest.mark.parametrize(
    "text",
    [
        "</think>\n\nDone.",
        "\n</think>\n</think>Done.",
        "One more check.\n</think>\n\nDone.",
        "Done.</think>",
        "Done. </think>",
    ],
)
def test_a_closing_tag_that_the_model_repeats_after_a_close_never_reaches_the_client(wire, stream, text):
    guard = Table(
        sequence(Reply(prose(50), end="cap"), Reply(text=text)), "llama.cpp", raise_cap=False, max_thinking=2048
    )

    played = guard.play(wire, request(wire, stream=stream))

    assert (played.story, played.seen.text) == (["cut_draft close", "answered deliver"], "Done.")


@each_wire
@pytest.mark.parametrize("stream", [True, False])
def test_nor_one_that_follows_a_first_attempts_thought(wire, stream):
    seen = Table(Reply("So.", "</think>\n\nWriting it.", (WRITE,))).play(wire, request(wire, stream=stream)).seen

    assert (seen.thought, seen.text, seen.calls) == ("So.", "Writing it.", CALLED)


@each_wire
@pytest.mark.parametrize("end", ["cap", "stop"])
@pytest.mark.parametrize("tail", ["", "\n\nso the offset must be"])
def test_a_servers_truncation_notice_is_no_answer(wire, end, tail):
    notice = f"[truncated \u2014 reasoning incomplete; raise max_tokens]{tail}"

    played = Table(sequence(Reply(prose(50), notice, end=end), ACT)).play(wire, request(wire))

    assert (played.record.verdict, played.seen.text, played.seen.calls) == ("cut_draft", "", CALLED)


SHOWN = "Here is the function:\n\n```python\ndef one():\n    return 1\n```\n"


@each_wire
@pytest.mark.parametrize("plays", ["llama.cpp", "unknown"])
def test_a_follow_up_that_only_shows_code_is_asked_once_to_use_it(wire, plays):
    def play(*later, **fields):
        guard = Table(sequence(Reply(prose(50), end="cap"), Reply(text=SHOWN), *later), plays, raise_cap=False)
        return guard.play(wire, request(wire, **fields))

    acts, insists, question = play(ACT), play(ask="Write a function"), play(ACT, ask="How would one write that?")
    ordered = play(Reply(text=SHOWN), ACT)

    assert (ordered.seen.text, ordered.seen.calls) == ("", CALLED) and "tool_choice" in ordered.asked[3]
    assert (acts.seen.text, acts.seen.calls) == ("", CALLED) and "tool_choice" not in acts.asked[2]
    assert (insists.seen.text, len(insists.asked)) == (SHOWN, 3)
    assert (question.seen.text, len(question.asked)) == (SHOWN, 2)


@each_wire
@pytest.mark.parametrize(("ask", "calls"), [("Write one.py", CALLED), ("A function that gives 1", [])])
def test_so_is_a_continued_text_if_the_user_gave_an_order(wire, ask, calls):
    script = sequence(Reply("So.", SHOWN[:30], end="cap"), Reply(text=SHOWN), ACT)

    seen = Table(script, "llama.cpp", raise_cap=False).play(wire, request(wire, ask=ask)).seen

    assert (seen.text, seen.calls) == (SHOWN, calls)


@each_wire
@pytest.mark.parametrize(("thinks", "calls"), [(3000, CALLED), (1000, [])])
@pytest.mark.parametrize("text", [SHOWN, QUOTATIONS["json block"]])
def test_and_so_is_a_first_attempt_that_the_clients_own_cap_would_have_cut(wire, thinks, calls, text):
    guard = Table(sequence(Reply(prose(thinks), text), ACT), "llama.cpp")

    seen = guard.play(wire, request(wire)).seen

    assert (seen.text, seen.calls) == (text, calls)
    assert not calls or guard.model.prompts[1].prefill.text == f"{text}\n<tool_call>"


@pytest.mark.parametrize(
    ("earlier", "story"), [("Start small.", ["answered deliver"]), ("", ["silent close", "answered deliver"])]
)
def test_vllm_may_stream_a_whole_answer_in_a_thought_that_never_closes(earlier, story):
    history = [{"role": "assistant", "content": "Hm.", "reasoning": earlier}, {"role": "user", "content": "Go on."}]
    guard = Table(sequence(Reply(text="<think>\nThat is all.It is done."), ACT), "vllm")

    assert guard.play("chat", request("chat", messages=history)).story == story


def test_but_not_once_it_has_streamed_a_thought_with_both_markers():
    history = [{"role": "assistant", "content": "Hm.", "reasoning": "So."}, {"role": "user", "content": "Go on."}]
    guard = Table(sequence(Reply(text="<think>\nSo.</think>Hm."), Reply(text="<think>\nNext I will"), ACT), "vllm")
    guard.play("chat", request("chat"))

    played = guard.play("chat", request("chat", messages=history))

    assert played.record.verdict == "silent" and played.seen.calls


@pytest.mark.parametrize(
    ("fields", "sentence"),
    [
        ({}, words.WRAP_UP),
        ({"ask": "Could you fix the parser?"}, words.WRAP_UP),
        ({"ask": "Why does it hang? Fix it."}, words.WRAP_UP),
        ({"ask": "Why does it hang?"}, words.WRAP_UP_A_QUESTION),
        ({"ask": "Explain the parser."}, words.WRAP_UP_A_QUESTION),
        ({"tools": False}, words.WRAP_UP_WITH_NO_TOOLS),
    ],
)
def test_a_thought_is_closed_in_words_that_suit_what_was_asked(fields, sentence):
    guard = Table(Reply(prose(5000), "Done."), "llama.cpp", raise_cap=False, max_thinking=4096)

    guard.play("chat", request("chat", cap=4096, **fields))

    assert guard.model.prompts[1].prefill.thoughts[0][0].endswith(f"{sentence}\n")


@given(
    st.lists(st.sampled_from([*MARKERS, *MARKERS.values(), *HEADERS, "<", "|", " ", "\n", "Hm", "[T"])), st.randoms()
)
def test_the_split_does_not_depend_on_chunking(pieces, random):
    text, inline = "".join(pieces), InlineThought()
    cuts = sorted(random.randint(0, len(text)) for _ in range(5))

    parts = [
        inline.split(text[start:end], last=end is None) for start, end in zip([0, *cuts], [*cuts, None], strict=True)
    ]

    assert tuple(map("".join, zip(*parts, strict=True))) == InlineThought().split(text, last=True)


@given(st.lists(st.sampled_from([*ENVELOPES, BARE, "write", " ", "\n", "So."])).map("".join))
def test_nothing_in_a_code_block_between_two_sentences_is_a_leaked_call(quoted):
    assert leaked_call(f"It looks like this:\n\n```\n{quoted}\n```\n\nThat is all.", {"write"}) is None
