"""All of one user's runs of the last 30 days, whichever process watched them."""
