"""`harness store export --rerun`: what a reader needs to run a store's results again."""
