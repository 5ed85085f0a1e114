"""Text logs, JSON Lines and tables."""
