"""Run any `harness` command on the pretended GPU.

Usage: python -m benchmarks.pretended_gpu check --small
"""

import sys

from benchmarks.pretended_gpu.install import pretend_gpu

if __name__ == "__main__":
    pretend_gpu()
    from harness.cli.main import main

    sys.exit(main())
