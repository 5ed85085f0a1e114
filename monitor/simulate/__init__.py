"""Made-up trainers, for the demo and the tests."""
