"""One module per service. A receiver only sends, and says whether a failure is worth a retry."""
