"""What a user asks for. The only layer that both runs stages and renders their results."""
