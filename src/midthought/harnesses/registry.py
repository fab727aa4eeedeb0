"""Which harness a command is."""

import importlib
import pkgutil
from functools import cache

from midthought.harnesses import known
from midthought.harnesses.base import Harness
from midthought.harnesses.invocation import Invocation
lazy from midthought.harnesses.generic import Generic


@cache
def known_harnesses() -> tuple[type[Harness], ...]:
    """The `HARNESS` of each module in `known/`."""
    modules = pkgutil.iter_modules(known.__path__, f"{known.__name__}.")
    return tuple(importlib.import_module(module.name).HARNESS for module in modules)


def identify(invocation: Invocation) -> Harness:
    for harness in known_harnesses():
        if harness.program == invocation.program:
            return harness(invocation)
    return Generic(invocation)
