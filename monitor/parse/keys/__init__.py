"""What logged keys mean."""
