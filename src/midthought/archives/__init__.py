"""What runs leave behind: our own journal, the session files of harnesses, and the audit of both."""
