"""Notifying people: who is owed what, the durable outbox, and one module per receiver."""
