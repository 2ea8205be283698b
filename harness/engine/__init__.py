"""Batching, training and decoding: the only part of `harness` that imports torch."""
