"""One run, from bytes to incidents, with no I/O, clock or thread."""
