"""The CUDA branches, on a device that refuses what CUDA refuses, with the network off."""

import json
import shutil
import sys
import textwrap

import pytest
import transformers

from harness.commands.check.samples import COMPILED, FAMILIES
from tests.isolation import isolated

pytestmark = pytest.mark.skipif(not shutil.which("g++"), reason="the pretended GPU needs g++")


def on_the_device(source, computes=True):
    """What the source leaves in `found`."""
    start = f"import benchmarks.pretended_gpu.install as gpu; gpu.pretend_gpu(computes={computes})"
    lines = start, textwrap.dedent(source), "import json; print(json.dumps(found))"
    ended = isolated(sys.executable, "-c", "\n".join(lines))
    assert ended.returncode == 0, ended.stderr
    return json.loads(ended.stdout)


def test_every_family_passes_the_check():
    found = on_the_device("import harness; found = harness.check(paper_size=False).to_dict()")
    rows = {each["family"]: each for each in found["families"]}
    assert {name: row["traceback"] or row["faults"] for name, row in rows.items()} == {
        name: [] for name in (*FAMILIES, COMPILED)
    }
    assert (found["device"], found["precision"]) == ("a pretended H100", "bfloat16")
    assert "flash attention" in rows["triple_channel"]["kernels"]


def test_the_device_refuses_and_waits_as_cuda_does():
    found = on_the_device(
        """
        import numpy, torch
        from harness.commands.check.operations import watching
        from harness.engine.transfers import to_device, to_host

        x, found = torch.ones(3, device="cuda"), {}
        for name, work in {
            "item": lambda: x.sum().item(),
            "list index": lambda: x[[0, 1]],
            "mask": lambda: x[x > 0],
            "unpinned": lambda: torch.ones(3).to("cuda", non_blocking=True),
            "to_host": lambda: to_host(x, x),
            "to_device": lambda: to_device(numpy.ones(3), x.device) * 2,
            "mixed": lambda: x + torch.ones(3),
        }.items():
            try:
                with watching(x.device) as seen:
                    work()
                found[name] = seen.waits
            except RuntimeError:
                found[name] = "refused"
        """
    )
    waiting = dict.fromkeys(("item", "list index", "mask", "unpinned", "to_host"), 1)
    assert found == waiting | {"to_device": 0, "mixed": "refused"}


def test_the_host_asks_little_and_seldom_waits():
    found = on_the_device(
        """
        from pathlib import Path
        from benchmarks.operations import in_a_step, waits_a_token
        from harness.commands.check import samples

        found = {"token": [waits_a_token(name, Path()) for name in ("triple_channel", "fid")]}
        for name, changes in {"triple_channel": {"layers": 4}, "fid": {}, "seq": {}}.items():
            variant = samples.variant(name, "smoke", "cuda", Path(), **changes)
            found[name] = in_a_step(variant.build(), samples.examples_for(variant), Path())
        """
    )
    assert all(0 < each <= 0.25 for each in found.pop("token"))
    assert [each["waits"] for each in found.values()] == [0, 0, 0]
    assert 500 < found["triple_channel"]["operations"] <= 750


@pytest.mark.skipif(
    not hasattr(transformers.PreTrainedModel, "kernels_mode"),
    reason="this transformers fetches no kernels by default",
)
def test_with_the_librarys_default_a_backbone_would_fetch_code():
    found = on_the_device(
        """
        import harness, transformers

        load = transformers.PreTrainedModel.from_pretrained.__func__
        transformers.PreTrainedModel.from_pretrained = classmethod(
            lambda kind, *given, use_kernels, **named: load(kind, *given, **named)
        )
        found = harness.check(families=["reader"], paper_size=False).families[0].traceback
        """
    )
    assert "kernelize" in found


def test_a_chat_model_learns_without_a_wait_and_writes_with_few():
    found = on_the_device(
        """
        import torch
        from pathlib import Path
        from benchmarks.operations import in_a_step
        from harness.commands.check import samples
        from harness.commands.check.operations import watching

        own = {"tune": "lora", "output_tokens": 40, "batch_size": 2}
        variant = samples.variant("hf:", "smoke", "cuda", Path(), **own)
        model, train = variant.build(), samples.examples_for(variant).limited(4)
        found = {"step": in_a_step(model, train, Path())["waits"]}
        model.save(Path())
        model.load(Path())
        contexts = [each.context for each in train.examples]
        with watching(torch.device("cuda")) as seen:
            written = max(each.tokens[1] for each in model.generate(contexts))
        found |= {"written": written, "writing": seen.waits}
        with watching(torch.device("cuda")) as seen:
            model.likelihood(contexts, ["yes"] * len(contexts))
        found["scoring"] = seen.waits
        """
    )
    assert found == {"step": 0, "written": 40, "writing": 6, "scoring": 1}
