"""A client that does not stream outlasts its own read time-out, and still gets an error as an error."""

import time

import anthropic
import openai
import pytest

from midthought.testing import Failure, Reply
from tests.support.live import guard_for
from tests.support.requests import WRITE, each_wire, request

TIME_OUT = 1.0
SLOW = Reply("Hm.", calls=(WRITE,), pause=(0, 2 * TIME_OUT))


def create(wire, url, **options):
    body = request(wire, stream=False)
    if wire == "messages":
        return anthropic.Anthropic(base_url=url, api_key="none", timeout=TIME_OUT, **options).messages.create(**body)
    sdk = openai.OpenAI(base_url=f"{url}/v1", api_key="none", timeout=TIME_OUT, **options)
    return (sdk.chat.completions if wire == "chat" else sdk.responses).create(**body)


@each_wire
@pytest.mark.slow
def test_the_answer_arrives_with_no_retry(scripted_model, wire):
    model = scripted_model(SLOW)
    with guard_for(model.url) as guard:
        reply = create(wire, guard.url, max_retries=0)

    assert "hello.txt" in reply.model_dump_json() and len(model.prompts) == 1


@pytest.mark.parametrize("wire", ["chat", "messages"])
@pytest.mark.slow
def test_a_late_error_arrives_with_its_own_status_and_is_not_waited_for_twice(scripted_model, wire):
    model = scripted_model(lambda _: time.sleep(1.5 * TIME_OUT) or Failure(403, "Not for you."))
    denied = (openai.PermissionDeniedError, anthropic.PermissionDeniedError)
    with guard_for(model.url) as guard, pytest.raises(denied, match="Not for you"):
        create(wire, guard.url)

    assert len(model.prompts) == 1
