"""What a service says that it read: finding that in its reply."""

from collections.abc import Iterator, Sequence
from typing import Any

from harness.client.paths import JsonPath, lists_in, shape
from harness.client.replies import encodable
from harness.client.secrets import Secrets
from harness.client.settings import RemoteSettings
from harness.errors import HarnessError
from harness.records import Chunk

_USUAL_TEXT = "text || page_content || pageContent || content"
# After this many replies that hold some other list, the path is taken to be wrong.
_MOST_MISSES = 20


class ContextReader:
    """A service may leave its contexts out when it found none, so one reply without them proves
    nothing. The path is right once any reply has something there.
    """

    def __init__(self, settings: RemoteSettings, secrets: Secrets, usual: str | None) -> None:
        """`usual` is a path to try if the settings have none."""
        self.is_stated, self.is_proven = bool(settings.contexts), False
        path = settings.contexts or usual
        self._path = JsonPath("contexts", path) if path else None
        self._text = JsonPath("context_text", settings.context_text or _USUAL_TEXT)
        self._id = JsonPath("context_id", settings.context_id or "id")
        self._settings, self._secrets = settings, secrets
        self.seeks, self.misses, self.shape = bool(path), 0, ""

    def read(self, events: Sequence[Any]) -> list[Chunk] | None:
        """None if this reply does not show that the path leads anywhere."""
        if not self._path:
            return None
        found = [each for each in map(self._path.search, events) if each is not None]
        lists = [each for event in events for each in lists_in(event)]
        # A mistyped `sources[].txt` is empty too, but is not one of the reply's own lists.
        if any(found) or any(each is own for each in found for own in lists):
            self.is_proven = True
            # A stream may send its contexts again at the end.
            groups = dict.fromkeys(tuple(self._chunks(each, events)) for each in found)
            return [chunk for group in groups for chunk in group]
        if any(lists) or not self.shape:
            self.shape = self._shape(events)
        if any(lists):
            self.misses += 1
        if self.misses >= _MOST_MISSES:
            self.check()
        return None

    def check(self) -> None:
        if self._path and self.is_stated and not self.is_proven:
            raise HarnessError(
                f"{self._path.name} finds nothing in any reply, which is like {self.shape}; "
                "correct that path"
            )

    def _chunks(self, found: Any, events: Sequence[Any]) -> Iterator[Chunk]:
        def wrong(problem: str) -> HarnessError:
            return HarnessError(f"{problem}. The reply is like {self._shape(events)}")

        for each in found if isinstance(found, list) else [found] if found else []:
            text, name = each, None
            if isinstance(each, dict | list):
                text, name = self._text.search(each), self._id.search(each)
                if text is None and not self._settings.context_text and _has_blank_text(each):
                    text = ""
            if not isinstance(text, str):
                raise wrong(
                    f"a context, {self._shape([each])}, has no text where it is sought; "
                    "give that field's path as context_text=PATH"
                )
            if not isinstance(name, str | int) and self._settings.context_id:
                raise wrong(f"{self._id.name} finds no id in a context, {self._shape([each])}")
            has_id = isinstance(name, str | int)
            yield Chunk(self._clean(text), self._clean(str(name)) if has_id else None)

    def _clean(self, text: str) -> str:
        return encodable(self._secrets.without_keys(text))

    def _shape(self, events: Sequence[Any]) -> str:
        return self._secrets.quoted(shape(events), 1000)


def _has_blank_text(context: Any) -> bool:
    return isinstance(context, dict) and "" in map(context.get, _USUAL_TEXT.split(" || "))
