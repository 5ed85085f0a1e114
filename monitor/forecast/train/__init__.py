"""Training the forecaster. Nothing else imports torch."""
