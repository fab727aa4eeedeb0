"""Esc in mid-thought and then "go on", typed into the interactive harnesses in a real terminal."""

from tests.real.rig.agents import CLAUDE, CONTENT, FILE, MODEL, PI, only
from tests.real.rig.desk import MIDTHOUGHT, PROMPT
from tests.real.rig.terminal import needs_terminal, say, skip_claudes_questions, terminal
from tests.support.live import eventually, journal

THOUGHT_TOKENS = 10_000
COMMANDS = {CLAUDE: ("claude", "--model", MODEL), PI: ("pi",)}

pytestmark = needs_terminal


@only(CLAUDE, PI)
def test_go_on_after_esc_does_not_think_it_all_again(desk, llama, monkeypatch):
    monkeypatch.setenv("MIDTHOUGHT_HOME", desk.env["MIDTHOUGHT_HOME"])
    server, written = llama(thought_tokens=THOUGHT_TOKENS), desk.project / FILE
    desk.configure(server.url)
    skip_claudes_questions(desk)

    with terminal(desk, *MIDTHOUGHT, "run", "--", *COMMANDS[desk.agent]) as tmux:
        say(tmux, PROMPT)
        eventually(lambda: server.tokens_generated() > THOUGHT_TOKENS / 2, 150)
        tmux("send-keys", "Escape")
        eventually(lambda: any(record.outcome == "abandoned" for record in journal()))
        say(tmux, " Go on.")  # Claude Code has put the first message back in the editor, so this is added to it
        eventually(lambda: written.exists() and written.read_text() == CONTENT, 150)

    print("tokens generated:", server.tokens_generated())
    assert server.tokens_generated() <= 1.05 * THOUGHT_TOKENS
