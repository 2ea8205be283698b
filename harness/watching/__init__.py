"""What a user's code depends on, seen while it runs."""
