"""Anthropic Messages."""

from midthought.wire.messages.reader import MessagesReader as Reader
from midthought.wire.messages.request import MessagesRequest as Request
from midthought.wire.messages.whole import MessagesFolder as Folder
from midthought.wire.messages.whole import unfold
from midthought.wire.messages.writer import MessagesWriter as Writer

__all__ = ["Folder", "Reader", "Request", "Writer", "unfold"]
