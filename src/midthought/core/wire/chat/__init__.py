"""Chat Completions."""

from midthought.core.wire.chat.reader import ChatReader as Reader
from midthought.core.wire.chat.request import ChatRequest as Request
from midthought.core.wire.chat.whole import ChatAssembler as Assembler
from midthought.core.wire.chat.whole import unfold
from midthought.core.wire.chat.writer import ChatWriter as Writer

__all__ = ["Assembler", "Reader", "Request", "Writer", "unfold"]
