"""What every layer uses: errors, JSON, the log, the operating system and the wording of numbers."""
