"""`runvitals run`: one process starts the job and relays its output, and another watches it."""
