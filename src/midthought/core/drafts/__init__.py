"""Finds the code in a thought: fenced or not, as a diff, or as a drafted tool call. It needs no grammar."""

from midthought.core.drafts.draft import Draft, Edit
from midthought.core.drafts.finder import find_drafts, holds_code

__all__ = ["Draft", "Edit", "find_drafts", "holds_code"]
