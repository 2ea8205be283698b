"""The suites, by name."""

from os.path import abspath, exists, expanduser, isdir
from pathlib import Path, PurePath

from harness.errors import InputError
from harness.registry import Registry
from harness.suites.suite import Suite


def _built_in() -> dict[str, Suite]:
    from harness.suites.cmu_dog import CMU_DOG, CMU_DOG_PAPER
    from harness.suites.demo import DEMO
    from harness.suites.demo_multidoc import DEMO_MULTIDOC
    from harness.suites.mtrag import MTRAG_RATED, MTRAG_UN
    from harness.suites.multidoc2dial import MULTIDOC2DIAL, MULTIDOC2DIAL_TOKEN

    return {
        "cmu_dog": CMU_DOG,
        "cmu_dog_paper": CMU_DOG_PAPER,
        "multidoc2dial": MULTIDOC2DIAL,
        "multidoc2dial_token": MULTIDOC2DIAL_TOKEN,
        "mtrag_un": MTRAG_UN,
        "mtrag_rated": MTRAG_RATED,
        "demo": DEMO,
        "demo_multidoc": DEMO_MULTIDOC,
    }


SUITES = Registry("suite", Suite, _built_in)


def find_suite(spec: str) -> Suite:
    """A registered name, `file.py:NAME`, `package.module:NAME`, or a folder of the user's data."""
    if spec in SUITES.names():
        return SUITES.get(spec)
    if spec and isdir(folder := expanduser(spec)):
        from harness.suites.own.folder import suite_of_folder

        return suite_of_folder(Path(folder))
    if ":" in spec[2:]:  # past a drive's letter
        from harness.usercode import load_object

        if not isinstance(found := load_object(spec, "suite")[0], Suite):
            raise InputError(f"{spec} is not a harness.Suite")
        return found
    if exists(spec) or len(PurePath(spec).parts) > 1 or spec.startswith("."):
        raise InputError(f"{spec} is not a folder; a suite is one with documents and dialogues")
    return SUITES.get(spec)


def suite_name(spec: str) -> str:
    """What results are filed under: a folder's own name, without those above it."""
    if spec in SUITES.names():
        return spec
    if ":" in spec[2:]:
        from harness.usercode import without_folders

        return without_folders(spec)
    name = PurePath(abspath(expanduser(spec))).name
    return f"./{name}" if name in SUITES.names() else name
