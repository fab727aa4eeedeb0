"""What every driver of an exchange needs around it: settings, server profiles, the journal and the log."""
