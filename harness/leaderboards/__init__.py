"""Results as small checked files, and the rankings made from them."""
