"""Retrievers, the reranker and the reader."""
