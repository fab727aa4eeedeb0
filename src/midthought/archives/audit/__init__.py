"""What session files say about a run: totals for an archive, events for a live run, and how the last turn ended."""
