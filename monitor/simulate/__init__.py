"""Made-up trainers, for the demo, the tests and the forecaster."""
