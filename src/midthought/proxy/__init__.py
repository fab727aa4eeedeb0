"""The guard as an HTTP server."""

from midthought.proxy.server import listening, serving

__all__ = ["listening", "serving"]
