"""Telling people: what is news to whom, the durable outbox, and one module per receiver."""
