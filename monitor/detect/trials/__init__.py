"""A job that trains several models in turn: which trial it is in, and what becomes of failures."""
