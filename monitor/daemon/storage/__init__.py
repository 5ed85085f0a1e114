"""The SQLite file: opening it, migrating it, and saving runs in it."""
