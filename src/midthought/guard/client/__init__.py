"""The guard inside a harness's own process, around the official `openai` and `anthropic` clients."""
