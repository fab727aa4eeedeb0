"""What is done with a result: a patch, a check, writing it and saving it."""
