"""Errors that are meant for a person to read."""


class MidthoughtError(Exception):
    """The base of every error that midthought raises on purpose."""


class UsageError(MidthoughtError):
    """The user can fix this, and the message says how. The command line exits 2."""
