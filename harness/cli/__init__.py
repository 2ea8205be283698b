"""The `harness` command: a thin layer over the Python API, which each command imports late."""
