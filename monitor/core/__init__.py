"""The types and small tools that every stage shares."""
