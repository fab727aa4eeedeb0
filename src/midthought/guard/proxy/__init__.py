"""The guard as an HTTP server."""

from midthought.guard.proxy.server import listening, serving

__all__ = ["listening", "serving"]
