"""A scripted reasoning model behind a real HTTP server, for testing a harness or the guard.

Only the words are scripted. The cap, the window, prefills and signatures work as they do on the server it plays.
"""

from midthought.testing.model import Model
from midthought.testing.prompt import Prompt
from midthought.testing.prose import prose
from midthought.testing.scenarios import SCENARIOS, scenario, sequence
from midthought.testing.script import Failure, Reply, Script, ToolCall
from midthought.testing.server import ScriptedServer

__all__ = [
    "SCENARIOS",
    "Failure",
    "Model",
    "Prompt",
    "Reply",
    "Script",
    "ScriptedServer",
    "ToolCall",
    "prose",
    "scenario",
    "sequence",
]
