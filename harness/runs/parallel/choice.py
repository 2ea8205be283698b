"""The `--executor` option."""

import re
from typing import NamedTuple

from harness.errors import InputError, unknown_name
from harness.specs import split_spec

_COUNTS = {"auto": (), "local": (), "parallel": ("workers",), "slurm": ("time",)}
# These are how we name, chain, log and requeue the jobs.
_OURS = {"job-name", "dependency", "output", "error", "signal", "array", "nodes", "ntasks", "chdir"}


class ExecutorChoice(NamedTuple):
    """The `options` of slurm are those of sbatch."""

    name: str
    options: dict[str, str]

    @classmethod
    def parse(cls, spec: str) -> "ExecutorChoice":
        name, given = split_spec(spec)
        name, options = name.lower(), {k.lower().replace("_", "-"): v for k, v in given.items()}
        if name not in _COUNTS:
            raise unknown_name("executor", name, _COUNTS)
        for key, value in options.items():
            if key in _COUNTS[name]:
                if not re.fullmatch(r"[1-9][0-9]{0,5}", value):
                    unit = " of minutes" * (key == "time")
                    raise InputError(f"{key} cannot be {value!r}: give a whole number{unit}")
            elif name != "slurm":
                raise unknown_name(f"option of the {name} executor:", key, _COUNTS[name])
            elif key in _OURS or not (re.fullmatch("[a-z-]+", key) and value.isprintable()):
                raise InputError(f"the slurm executor cannot pass {key}={value!r} on to sbatch")
        return cls(name, options)
