"""OpenAI Responses."""

from midthought.core.wire.responses.reader import ResponsesReader as Reader
from midthought.core.wire.responses.request import ResponsesRequest as Request
from midthought.core.wire.responses.whole import ResponsesAssembler as Assembler
from midthought.core.wire.responses.whole import unfold
from midthought.core.wire.responses.writer import ResponsesWriter as Writer

__all__ = ["Assembler", "Reader", "Request", "Writer", "unfold"]
