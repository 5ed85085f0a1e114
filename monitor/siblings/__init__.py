"""Compares the runs of one sweep. It reads their summaries, and gives each an event."""
