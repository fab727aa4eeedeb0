"""The failure and its rescue: a small real agent, in a temporary repository, against the scripted model."""
