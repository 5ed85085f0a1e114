"""From entries to records, attempts and signals."""
