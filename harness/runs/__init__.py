"""Stages of stored work, the store that holds them, and the commands that plan and run them."""
