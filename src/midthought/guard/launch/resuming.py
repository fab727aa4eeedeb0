"""The lost thought that `run --resume` names."""

import re

from midthought.archives.sessions.source import read_source
from midthought.base.errors import UsageError
from midthought.core.exchange.history import without_spans
from midthought.guard.live.carrying import Inherited
from midthought.settings import Settings

_JSON_RECORD = re.compile(r'[\s\[]*\{\s*"')


def lost_thought(source: str, settings: Settings) -> Inherited:
    if not settings.carries:
        raise UsageError("--resume carries a thought, so it cannot go with --observe, --no-thoughts or --no-carry.")
    found = read_source(source)
    if isinstance(found, str):
        if not found.strip():
            raise UsageError(f"{source} is empty, so there is no thought to resume.")
        if _JSON_RECORD.match(found):
            raise UsageError(f"{source} is JSON, but no session that can be read. Pass the thought as plain text.")
        return Inherited("a text file", found.replace("\r\n", "\n").strip(), may_be_quoted=True)
    if not found.can_be_resumed:
        kind = "a signed or hidden thought, which is never quoted to a model" if found.thought.strip() else "no thought"
        raise UsageError(f"The cut {found.id} has {kind}. Run the command without --resume.")
    thought = found.thought
    for onset, end in reversed(found.loops):
        thought = thought[:onset] + thought[end:]
    return Inherited(found.id, without_spans(thought), may_be_quoted=False)
