"""Chat Completions."""

from midthought.wire.chat.reader import ChatReader as Reader
from midthought.wire.chat.request import ChatRequest as Request
from midthought.wire.chat.whole import ChatAssembler as Assembler
from midthought.wire.chat.whole import unfold
from midthought.wire.chat.writer import ChatWriter as Writer

__all__ = ["Assembler", "Reader", "Request", "Writer", "unfold"]
