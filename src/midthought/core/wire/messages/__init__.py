"""Anthropic Messages."""

from midthought.core.wire.messages.reader import MessagesReader as Reader
from midthought.core.wire.messages.request import MessagesRequest as Request
from midthought.core.wire.messages.whole import MessagesAssembler as Assembler
from midthought.core.wire.messages.whole import unfold
from midthought.core.wire.messages.writer import MessagesWriter as Writer

__all__ = ["Assembler", "Reader", "Request", "Writer", "unfold"]
