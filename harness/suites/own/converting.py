"""HTML, reStructuredText, PDF and Word files as blocks of text, through Kreuzberg."""

from pathlib import Path

from harness.errors import InputError, describe
from harness.suites.own.prose import TextBlock, markdown_blocks
from harness.text import normalize
from harness.userfiles.text import MAX_FILE_BYTES, read_text

_TEXT_TYPES = {".html": "text/html", ".htm": "text/html", ".rst": "text/x-rst"}
CONVERTED_SUFFIXES = (*_TEXT_TYPES, ".pdf", ".docx")


def converted_blocks(path: Path) -> list[TextBlock]:
    try:
        import kreuzberg
    except ImportError as error:
        raise InputError(
            f"reading {path} needs a converter: pip install 'harness[documents]'"
        ) from error
    if path.stat().st_size > MAX_FILE_BYTES:
        raise InputError(f"{path} is over the limit of {MAX_FILE_BYTES >> 20} MiB")
    kind = _TEXT_TYPES.get(path.suffix.lower())
    content = read_text(path) if kind else ""
    title, content = _title_and_body(content) if kind == "text/html" else ("", content)
    if kind and not content.strip():
        return []
    config = kreuzberg.ExtractionConfig(
        output_format="markdown",
        use_cache=False,
        disable_ocr=True,  # type: ignore[call-arg]
        # Menus are dropped. Forms are not, since some sites wrap every page in one.
        html_options={"preprocessing": {"enabled": True, "remove_forms": False}},
    )
    try:
        if kind:
            found = kreuzberg.extract_bytes_sync(content.encode(), kind, config=config)
        else:
            found = kreuzberg.extract_file_sync(path, config=config)
    except (kreuzberg.KreuzbergError, OSError, RuntimeError, ValueError) as error:
        raise InputError(f"cannot read {path}: {describe(error)}") from error
    blocks = markdown_blocks(found.content)
    if not blocks and path.suffix.lower() == ".pdf":
        raise InputError(f"{path} has no text; if it is a scan, run text recognition on it first")
    return [TextBlock(title, 1), *blocks] if title and blocks and blocks[0].level != 1 else blocks


def _title_and_body(page: str) -> tuple[str, str]:
    """The converter would write a page's metadata into its text."""
    from bs4 import BeautifulSoup

    soup = BeautifulSoup(page, "html.parser")
    title = normalize(soup.title.get_text()) if soup.title else ""
    for tag in soup(["title", "meta", "link", "base"]):
        tag.extract()
    return title, str(soup)
