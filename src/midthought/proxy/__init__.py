"""The guard as an HTTP server."""

from midthought.proxy.server import serving

__all__ = ["serving"]
