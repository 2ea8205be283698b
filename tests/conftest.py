import json
import os
import shutil
import tarfile
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import settings

from harness.cli.main import main

SHARED = Path(os.environ.get("HARNESS_TEST_DATA", Path(__file__).parents[2] / "shared" / "data"))

# Test processes share the cores, and threads that wait by spinning would starve each other.
os.environ["OMP_NUM_THREADS"] = "1"
# No test may download a model.
os.environ["HF_HUB_OFFLINE"] = "1"

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_data():
    if not SHARED.is_dir():
        pytest.skip("the real data is not here; set HARNESS_TEST_DATA to its folder")
    return SHARED


@pytest.fixture(scope="session")
def cmu_dog_zip(real_data):
    return real_data / "cmu_dog" / "cmu_dog.zip"


@pytest.fixture(scope="session")
def nltk_data(real_data, tmp_path_factory):
    import nltk

    folder = tmp_path_factory.mktemp("nltk")
    with tarfile.open(real_data / "nltk" / "nltk_data.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    nltk.data.path.insert(0, str(folder / "nltk_data"))


@pytest.fixture(autouse=True)
def _own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "200")
    monkeypatch.setenv("HARNESS_CACHE", str(tmp_path / "cache"))


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out)

    @property
    def mistake(self):
        """The one line that a user's mistake must give."""
        assert (self.status, self.out) == (2, "")
        (line,) = self.err.splitlines()
        return line


@pytest.fixture
def cli(capsys):
    def call(command, *more):
        capsys.readouterr()
        status = main([*command.split(), *map(str, more)])
        return Outcome(status, *capsys.readouterr())

    return call


@pytest.fixture(scope="module")
def chromium():
    from playwright.sync_api import sync_playwright

    found = [shutil.which(name) for name in ("chromium", "chromium-browser", "google-chrome")]
    if not any(found) and not os.environ.get("CI"):
        pytest.skip("needs Chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=next(filter(None, found)))


@pytest.fixture
def open_page(chromium):
    """Real Chromium. Any console message or request for anything but the page fails the test.

    The first visit's options, such as a `viewport`, hold for the whole test.
    """
    pages, errors, requests, visited = [], [], [], set()

    def visit(path, **options):
        if not pages:
            context = chromium.new_context(**options)
            context.on("console", lambda message: errors.append(message.text))
            context.on("weberror", lambda error: errors.append(str(error.error)))
            context.on("request", lambda request: requests.append(request.url))
            pages.append(context.new_page())
        visited.add(address := Path(path).resolve().as_uri())
        pages[0].goto(address)
        return pages[0]

    yield visit
    for page in pages:
        page.context.close()
    assert (errors, {each for each in requests if not each.startswith("blob:")}) == ([], visited)


@pytest.fixture(scope="session")
def tiny_chat_model(tmp_path_factory):
    from tests.language_models import save_language_model

    return save_language_model(tmp_path_factory.mktemp("chat-model"))
