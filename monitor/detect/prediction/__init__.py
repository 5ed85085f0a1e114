"""Early warnings: forecasts, held against the detectors' thresholds."""
