"""What leaves a store: its results for another store, TREC runs and DialDoc submissions."""
