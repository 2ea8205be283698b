"""Per-example statistics, the scores made from their sums, and resampling."""
