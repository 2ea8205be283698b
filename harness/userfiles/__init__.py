"""Reading the files that users save or type."""
