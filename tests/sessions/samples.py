"""Session files for tests: recorded from the real harnesses with a cap of 1,024, or built here."""

import io
import json
import lzma
import tarfile
from pathlib import Path

from click.testing import CliRunner

from midthought.cli import main
from midthought.testing import prose

FIXTURES = Path(__file__).with_name("fixtures")
CODE = "```python\ndef merge(pairs):\n    pairs = sorted(pairs)\n    return [list(pair) for pair in pairs]\n```"
DRAFT = f"{prose(300)}\n\nHere is merge.py:\n\n{CODE}\n\n{prose(300, seed=1)}"
LOOP = prose(300) + "\n\n" + "Wait, let me check the index again. The index is fine.\n" * 200
WRITE = ("write", {"path": "merge.py", "content": "pass\n"})
LIST = ("bash", {"command": "ls -la"})


def recorded(name):
    return lzma.decompress((FIXTURES / f"{name}.xz").read_bytes())


def put(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
    return path


def lines(*records):
    return b"".join(json.dumps(record, separators=(",", ":")).encode() + b"\n" for record in records)


def tar(members):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as archive:
        for name, content in members.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    return packed.getvalue()


def pi(*turns, name="s1"):
    return lines({"type": "session", "id": name, "cwd": "/project"}) + b"".join(turns)


def turn(thought="", text="", call=None, *, tokens=50, prompt=1_001, stop=None, result="ok", failed=False, **more):
    """One pi reply, and its call's result."""
    content = [{"type": "thinking", "thinking": thought}, {"type": "text", "text": text}]
    content += [{"type": "toolCall", "id": "c", "name": call[0], "arguments": call[1]}] if call else []
    message = {"role": "assistant", "content": content, "model": "m", "usage": {"input": prompt, "output": tokens}}
    message |= {"stopReason": stop or ("toolUse" if call else "stop"), "timestamp": 1_700_000_000_000} | more
    answer = {"role": "toolResult", "toolCallId": "c", "content": result, "isError": failed, "timestamp": 1}
    reply = {"type": "message", "timestamp": message.pop("ended", "2023-11-14T22:14:20Z"), "message": message}
    return lines(reply, *([{"type": "message", "message": answer}] if call else []))


def cut(thought=DRAFT, tokens=32_000, **more):
    return turn(thought, tokens=tokens, stop="length", **more)


DONE = turn(text="Done.")


def claude(number, block, stop=None, tokens=0, **fields):
    message = {"id": f"msg_{number}", "role": "assistant", "model": fields.pop("model", "m"), "content": [block]}
    message |= {"stop_reason": stop, "usage": {"input_tokens": 1_001, "output_tokens": tokens}}
    return {"type": "assistant", "sessionId": "main", "message": message} | fields


def server_log(*sizes):
    text = "slot   load_model: id  0 | task -1 | new slot, n_ctx = 131072\n"
    for task, size in enumerate(sizes):
        text += f"slot launch_slot_: id  0 | task {task} | processing task\n"
        text += f"slot print_timing: id  0 | task {task} |  eval time = 900.00 ms / {size} tokens\n"
        text += f"slot      release: id  0 | task {task} | stop processing: n_tokens = {size + 1000}, truncated = 0\n"
    return text.encode()


def run(*arguments, stdin=None):
    return CliRunner().invoke(main, [str(argument) for argument in arguments], input=stdin, catch_exceptions=False)


def scan(*arguments, stdin=None):
    return json.loads(run("scan", "--json", *arguments, stdin=stdin).stdout)
