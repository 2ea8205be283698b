"""Systems: what a `--model` name stands for. Nothing here imports torch."""
