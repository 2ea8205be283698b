"""Word-level models that train from scratch."""
