import os
import signal

import pytest

from midthought.testing import Reply, prose

pytestmark = pytest.mark.slow


ANSWER = Reply("A short thought.", "Done.")


def test_the_command_has_our_streams_and_descriptors_to_itself(launcher):
    launcher.serve(ANSWER)
    reading, writing = os.pipe()
    os.write(writing, b"piped")

    process = launcher.start(f"turn(); say(input(), os.read({reading}, 9).decode())", pass_fds=[reading])

    assert process.communicate("typed\n", timeout=30)[0] == "typed piped\n"


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGHUP])
def test_a_signal_is_passed_on_and_the_guard_outlasts_it(launcher, number):
    server = launcher.serve(ANSWER)
    last_words = f"signal.signal({number:d}, lambda *_: (turn(), sys.exit(9)))"
    process = launcher.start(f"{last_words}; say('ready'); [time.sleep(0.05) for _ in range(1200)]")
    process.stdout.readline()

    process.send_signal(number)

    assert process.wait(30) == 9
    assert len(server.prompts) == 1


def test_a_killed_command_keeps_its_code_whatever_the_turns_were(launcher):
    launcher.serve(Reply("Hmm."))
    assert launcher.run("turn(); os.kill(os.getpid(), signal.SIGKILL)")[0] == 128 + signal.SIGKILL


def test_ctrl_c_arrives_once_and_the_session_goes_on(launcher):
    launcher.serve(ANSWER)
    # Waiting for a blocked signal leaves no moment in which it could be missed.
    first = "keys = [signal.SIGINT]; signal.pthread_sigmask(signal.SIG_BLOCK, keys); say('ready'); signal.sigwait(keys)"
    terminal = launcher.on_terminal(f"{first}; turn(); turn(); say('pending:', len(signal.sigpending()))")
    terminal.read_until("ready")

    terminal.type("\x03")

    assert terminal.wait() == 0
    assert "pending: 0" in terminal.screen
    assert "2 turns" in terminal.screen


def test_a_command_that_dies_of_ctrl_c_looks_that_way_to_the_shell(launcher):
    launcher.serve(ANSWER)
    terminal = launcher.on_terminal("signal.signal(signal.SIGINT, signal.SIG_DFL); say('ready'); input()")
    terminal.read_until("ready")

    terminal.type("\x03")

    assert terminal.wait() == -signal.SIGINT
    assert "0 turns" in terminal.screen


def test_an_interactive_session_is_not_written_over_stopped_or_given_another_code(launcher, tmp_path):
    launcher.serve(Reply(prose(100), end="repetition", reads_notes=False))
    (tmp_path / "journal").write_text("A file where the journal's folder should be.")

    terminal = launcher.on_terminal(
        "say('<screen>'); turn(); turn(); turn(); say('</screen>')", "--on-event", "echo out; echo error >&2"
    )

    assert terminal.wait() == 0
    _, afterwards = terminal.screen.split("<screen>\r\n</screen>")
    assert "journal" in afterwards
    assert "3 give-ups" in afterwards and "printed: out" in afterwards


def test_a_script_on_a_terminal_can_be_declared_headless(launcher):
    launcher.serve(Reply("Hmm."))
    assert launcher.on_terminal("turn()", "--headless").wait() == 3
