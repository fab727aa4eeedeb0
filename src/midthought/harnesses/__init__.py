"""How each harness chooses its server, and how to point one process at the guard with no file edited.

`identify(invocation)` gives a `Harness`, and `Route.find(harness, upstream)` decides where each of its providers is
redirected. To support another harness, add a module to `known/`.
"""

from midthought.harnesses.base import Harness, Limit, Limits, Provider
from midthought.harnesses.invocation import Invocation
from midthought.harnesses.registry import identify, known_harnesses
lazy from midthought.harnesses.route import Route

__all__ = ["Harness", "Invocation", "Limit", "Limits", "Provider", "Route", "identify", "known_harnesses"]
