"""What to do about a verdict. Pure: no I/O, no clock and no protocol."""
