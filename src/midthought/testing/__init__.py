"""A scripted reasoning model behind a real HTTP server, for testing a harness or the guard.

Only the words are scripted. The cap, the window, prefills and signatures work as they do on the server it plays.
The imports are lazy because pytest loads this package in every project that has midthought installed.
"""

lazy from midthought.testing.model import Model
lazy from midthought.testing.prompt import Prompt
lazy from midthought.testing.scenarios import SCENARIOS, scenario, sequence
lazy from midthought.testing.script import Failure, Reply, Script, ToolCall
lazy from midthought.testing.sentences import prose
lazy from midthought.testing.server import ScriptedServer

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
