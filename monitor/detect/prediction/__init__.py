"""What forecasts are used for: early warnings, and the intervals that are shown."""
