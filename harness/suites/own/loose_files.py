"""In a folder without `documents/`, a .txt file may be a document or one prediction a line."""

import re
from collections.abc import Collection
from pathlib import Path

from harness.errors import InputError, name_some
from harness.notes import note
from harness.suites.own.layout import Layout
from harness.userfiles.text import read_text

_NAME_OF_OUTPUTS = re.compile(
    r"(?<![a-z])(?:current|baseline|pred(?:iction)?s?|hyp(?:othes[ie])?s?|out(?:put)?s?|answers"
    r"|responses|ref(?:erence)?s?|gold|ids|train|valid|test|requirements)(?![a-z])"
)


def without_outputs(
    layout: Layout, cited: Collection[str], sizes: Collection[int], needs_documents: bool
) -> Layout:
    """`cited` are the documents that dialogues name, and `sizes` the splits' numbers of examples.

    Beside Markdown, only a cited .txt file is a document. Where all are .txt, so is any that has
    neither the name nor the length of a file of predictions.
    """
    if not layout.loose:
        return layout
    texts = [path for path in layout.documents if path.suffix.lower() == ".txt"]
    stems = {Path(name.replace("\\", "/")).name.casefold().removesuffix(".txt") for name in cited}
    doubtful = [path for path in texts if path.stem.casefold() not in stems]
    if len(texts) == len(layout.documents):
        doubtful = [path for path in doubtful if _could_be_outputs(path, sizes)]
    names = [path.relative_to(layout.root).as_posix() for path in doubtful]
    if doubtful and len(doubtful) == len(layout.documents) and needs_documents:
        raise InputError(
            f"cannot tell whether {name_some(names)} in {layout.root} are documents or "
            "predictions; put the documents in documents/"
        )
    if names:
        note(
            "These files could be predictions, so they are not documents. If they are, put all "
            "the documents in documents/",
            names,
        )
    left_out = set(doubtful)
    kept = [path for path in layout.documents if path not in left_out]
    return layout._replace(documents=kept, doubtful=tuple(names))


def _could_be_outputs(path: Path, sizes: Collection[int]) -> bool:
    if _NAME_OF_OUTPUTS.search(path.stem.lower()):
        return True
    lines = read_text(path).removesuffix("\n").count("\n") + 1
    return lines > 1 and lines in sizes
