"""The suites, by name."""

from harness.registry import Registry
from harness.suites.suite import Suite


def _built_in() -> dict[str, Suite]:
    from harness.suites.cmu_dog import CMU_DOG, CMU_DOG_PAPER
    from harness.suites.demo import DEMO
    from harness.suites.demo_multidoc import DEMO_MULTIDOC
    from harness.suites.multidoc2dial import MULTIDOC2DIAL, MULTIDOC2DIAL_TOKEN

    return {
        "cmu_dog": CMU_DOG,
        "cmu_dog_paper": CMU_DOG_PAPER,
        "multidoc2dial": MULTIDOC2DIAL,
        "multidoc2dial_token": MULTIDOC2DIAL_TOKEN,
        "demo": DEMO,
        "demo_multidoc": DEMO_MULTIDOC,
    }


SUITES = Registry("suite", Suite, _built_in)
