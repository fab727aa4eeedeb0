"""A guard between a coding agent and its reasoning model: no turn ends empty."""
