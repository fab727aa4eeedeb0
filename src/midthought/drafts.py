"""The public names for finding the code in a thought."""

from midthought.core.drafts import Draft, find_drafts

__all__ = ["Draft", "find_drafts"]
