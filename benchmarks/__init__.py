"""Speed and memory targets. Run each module with `python -m`, from the project's root."""
