"""The record of every turn, in SQLite. Only troubled turns keep their thought, and no turn keeps a prompt."""
