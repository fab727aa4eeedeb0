"""OpenAI Responses."""

from midthought.wire.responses.reader import ResponsesReader as Reader
from midthought.wire.responses.request import ResponsesRequest as Request
from midthought.wire.responses.whole import ResponsesAssembler as Assembler
from midthought.wire.responses.whole import unfold
from midthought.wire.responses.writer import ResponsesWriter as Writer

__all__ = ["Assembler", "Reader", "Request", "Writer", "unfold"]
