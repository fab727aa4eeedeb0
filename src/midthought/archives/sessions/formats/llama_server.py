"""llama-server's log. It has sizes and times, but no text, finish reason or cap."""

import re

from midthought.archives.sessions.model import Limit, Reply, Session
from midthought.archives.sessions.reader import Detail, LineReader, fail
from midthought.base.jsonio import Json
from midthought.core.turn import Ending

_SIGN = re.compile(rb"\bslot +\w+: id +\d+ \| task -?\d+ \||\bsrv +load_model: ")
_TASK = re.compile(rb"(?:\| task|task id =|id_task =) (\d{1,12})")
_EVAL = re.compile(rb"(?<!prompt )eval time = *(\d{1,12})[.,]?\d* ms / *(\d{1,12}) (?:tokens|runs)")
_RELEASE = re.compile(rb"stop processing: n_(?:tokens|past) = (\d{1,12}), truncated = (\d)")
_WINDOW = re.compile(rb"\bn_ctx(?:_slot)? = (\d{1,12})")
_MODEL = re.compile(rb"loading model '([^']*)'")


class LlamaServer(LineReader):
    harness = format = "llama-server"

    def __init__(self, detail: Detail) -> None:
        super().__init__(detail)
        self._log = self.session("")
        self._log.textless = True
        self._running: dict[bytes, Reply] = {}
        self._task = b""
        """Older builds name the task only on the line before its timings."""
        self._shifted: set[bytes] = set()
        self._model = ""

    @staticmethod
    def recognises(line: bytes, record: Json) -> bool:
        return not record and bool(_SIGN.search(line, 0, 200))

    def read(self, line: bytes) -> None:
        if task := _TASK.search(line):
            self._task = task[1]
        if b"processing task" in line:
            self._running[self._task] = Reply(model=self._model, ending=Ending.DROPPED)
        elif b"eval time" in line and (found := _EVAL.search(line)):
            reply = self._running[self._task] = Reply(model=self._model, ending=Ending.UNLABELLED)
            reply.seconds, reply.output_tokens = int(found[1]) / 1000, int(found[2])
            self._add(reply)
        elif found := _RELEASE.search(line):
            self._release(int(found[1]), found[2] == b"1")
        elif b"send_error: " in line:
            self._running.pop(self._task, None)
            self._add(
                fail(Reply(model=self._model), line.partition(b"error: task")[2].decode(errors="replace").strip())
            )
        elif b"context shift" in line and task:
            self._shifted.add(self._task)
        elif b"slot" in line and (found := _WINDOW.search(line)):
            self._log.window = Limit(int(found[1]), "recorded")
        elif found := _MODEL.search(line):
            self._model = found[1].decode(errors="replace").rpartition("/")[2]
            self._running.clear()

    def sessions(self) -> list[Session]:
        self._log.waiting = any(reply.ending is Ending.DROPPED for reply in self._running.values())
        return super().sessions()

    def _add(self, reply: Reply) -> None:
        reply.id = f"{len(self._log.replies)} {self._task.decode()} {reply.seconds}"
        self._log.replies.append(reply)

    def _release(self, held: int, truncated: bool) -> None:
        reply = self._running.pop(self._task, None)
        if reply and reply.output_tokens:
            if self._task not in self._shifted:
                reply.input_tokens = max(held + 1 - reply.output_tokens, 0)  # the last token is never cached
                reply.ending = Ending.WINDOW if truncated else reply.ending
        elif reply:
            self._add(fail(reply, "the client hung up"))
        self._shifted.discard(self._task)
