"""What each model server can do, as data, and how to tell which one is there."""
