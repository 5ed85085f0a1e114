"""What the daemon shows over HTTP, and the same pages as one file for `scan`."""
