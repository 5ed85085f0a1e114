"""A run as it is shown, by `scan`, the API and the pages."""
