"""The suites, by name."""

from harness.registry import Registry
from harness.suites.suite import Suite


def _built_in() -> dict[str, Suite]:
    from harness.suites.cmu_dog import CMU_DOG, CMU_DOG_PAPER
    from harness.suites.demo import DEMO

    return {"cmu_dog": CMU_DOG, "cmu_dog_paper": CMU_DOG_PAPER, "demo": DEMO}


SUITES = Registry("suite", Suite, _built_in)
