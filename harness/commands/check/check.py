"""`harness check`: every family, small and then at paper size, going on past any that fails."""

import gc
import io
import platform
import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stderr
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory

import torch

from harness.commands.check.agreement import DeviceTrials
from harness.commands.check.results import Check, FamilyCheck
from harness.commands.check.samples import CHAT, COMPILED, FAMILIES
from harness.commands.check.speed import measure
from harness.engine.devices import choose_device, device_name, training_precision
from harness.errors import describe, unknown_name
from harness.progress import say
from harness.specs import check_device

_LIBRARIES = ("harness", "torch", "transformers", "tokenizers", "numpy")


def check(device: str = "auto", families: Sequence[str] = (), paper_size: bool = True) -> Check:
    """Train, resume and decode with each family, and hold the device's results to the CPU's.

    On a GPU, each then runs at `paper_size`, with random weights. Nothing is downloaded or kept.
    """
    device = choose_device(check_device(device))
    families = [CHAT if name == CHAT.rstrip(":") else name for name in families]
    for name in set(families) - {*FAMILIES, COMPILED}:
        raise unknown_name("family", name, [*FAMILIES, COMPILED])
    # On a CPU, nothing is compiled unless the user asks.
    names = dict.fromkeys(families or (FAMILIES if device == "cpu" else [*FAMILIES, COMPILED]))
    found = [FamilyCheck(name, "small") for name in names]
    if paper_size and device != "cpu":
        found += [FamilyCheck(name, "paper") for name in names if name != COMPILED]
    with TemporaryDirectory(prefix="harness-") as folder:
        for each in found:
            with _recording_failure(each):
                _examine(each, device, Path(folder))
            say(f"{each.family}, {each.size} size: {'FAIL' if each.faults else 'pass'}")
            gc.collect()
            torch.cuda.empty_cache()
    return Check(device_name(device), training_precision(device, "auto"), _versions(device), found)


def _examine(found: FamilyCheck, device: str, folder: Path) -> None:
    if found.family == COMPILED:
        found.trials.extend(DeviceTrials("triple_channel", device, folder).compiled_trials())
        return
    if found.size == "small":
        found.trials.extend(DeviceTrials(found.family, device, folder).trials())
    measure(found, device, folder)


@contextmanager
def _recording_failure(found: FamilyCheck) -> Iterator[None]:
    try:
        # The progress of so many small trainings would bury the results.
        with redirect_stderr(io.StringIO()):
            yield
    except Exception as error:
        found.failure, found.traceback = describe(error)[:500], traceback.format_exc()


def _versions(device: str) -> dict[str, str]:
    found = {"python": platform.python_version(), **{name: version(name) for name in _LIBRARIES}}
    if device != "cpu":
        found |= {"CUDA": str(torch.version.cuda), "cuDNN": str(torch.backends.cudnn.version())}
    return found | {"system": f"{platform.system()} {platform.machine()}"}
