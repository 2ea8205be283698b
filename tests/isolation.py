"""Running commands that open ports, or that must not reach a network, with loopback alone."""

import os
import subprocess
from pathlib import Path

import pytest

_UNSHARE = ["unshare", "--net", *["--map-root-user"] * (os.getuid() != 0)]
# With 127.0.0.1 as its only address, glibc takes a machine to have no IPv4.
_LOOPBACK = "ip link set lo up && ip address add 127.0.0.2/8 dev lo"
_ISOLATED = [*_UNSHARE, "sh", "-c", f'{_LOOPBACK} && exec "$@"', "-"]


def isolated(*command, timeout=300):
    """In a network namespace of its own: torchrun and srun listen on every interface they find."""
    try:
        subprocess.run([*_ISOLATED, "true"], check=True, capture_output=True)
    except (OSError, subprocess.CalledProcessError):
        pytest.skip("needs Linux network namespaces, with unshare and ip")
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[1])}
    return subprocess.run(
        [*_ISOLATED, *map(str, command)],
        capture_output=True,
        text=True,
        env=environment,
        timeout=timeout,
        check=False,
    )
