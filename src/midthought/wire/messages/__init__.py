"""Anthropic Messages."""

from midthought.wire.messages.reader import MessagesReader as Reader
from midthought.wire.messages.request import MessagesRequest as Request
from midthought.wire.messages.whole import MessagesAssembler as Assembler
from midthought.wire.messages.whole import unfold
from midthought.wire.messages.writer import MessagesWriter as Writer

__all__ = ["Assembler", "Reader", "Request", "Writer", "unfold"]
