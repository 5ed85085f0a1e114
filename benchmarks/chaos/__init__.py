"""Real logs are written and rotated while the daemon is killed and its receiver fails."""
