"""`http:URL`: an assistant as a black box, which gets a request made from the user's template."""

import json
import uuid
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import Any

from baselines.chat.prompts import NO_MESSAGE, Material, alternating
from baselines.chat.remote import RemoteModel
from baselines.chat.settings import ServiceSettings
from harness.client.service import ServiceClient, ServiceReply
from harness.client.templates import PLACEHOLDER, Template
from harness.errors import HarnessError, InputError
from harness.progress import say
from harness.records import Context, Messages, Prediction
from harness.userfiles.text import MAX_SETTINGS_BYTES, read_text

_HISTORY = {"messages", "history", "pairs", "transcript"}
_QUESTION = {"messages", "question", "transcript"}


def _variables(
    messages: Messages, passages: Sequence[dict[str, str]], name: str, conversation: Any
) -> dict[str, Any]:
    """`messages` alternate, and end on the user's."""
    *history, question = messages
    return {
        "question": question["content"],
        "messages": messages,
        "history": history,
        "pairs": [[a["content"], b["content"]] for a, b in pairwise(history)][::2],
        "transcript": "\n".join(f"{each['role']}: {each['content']}" for each in messages),
        "conversation": conversation,
        "id": name,
        "contexts": [{"id": each["document"], "text": each["text"]} for each in passages],
        "document": "\n\n".join(each["text"] for each in passages),
    }


_SAMPLE = _variables(
    [{"role": role, "content": "text"} for role in ("user", "assistant", "user")],
    [{"document": "id", "text": "text"}],
    "id",
    "id",
)


class ServiceModel(RemoteModel):
    """A service that is sent a conversation's id and no history is taken to keep that itself."""

    def __init__(self, settings: ServiceSettings, device: None = None) -> None:
        self.settings, self._client = settings, ServiceClient(settings)
        super().__init__(settings.concurrency, self._client.stopping, self._client.contexts)
        self._url, self._body = (
            Template(each, _SAMPLE, self._client.secrets.value)
            for each in (settings.url, _body(settings))
        )
        used = self._url.variables | self._body.variables
        if not used & _QUESTION:
            raise InputError("the request has no {{question}}, {{messages}} or {{transcript}}")
        if settings.conversation and "conversation" not in used:
            raise InputError("conversation=PATH needs {{conversation}} in the request")
        self._sends_history = bool(used & _HISTORY)
        self._keeps_history = "conversation" in used and not self._sends_history
        self._sends_contexts = bool(used & {"contexts", "document"})
        self._has_answered = False

    def keep_work_in(self, folder: Path) -> None:
        super().keep_work_in(folder)
        self._has_answered = any(each.text for each in self._answered.values())
        if not self._has_answered:
            self._answered = {}

    def generate(self, contexts: Sequence[Context]) -> list[Prediction]:
        found, client = super().generate(contexts), self._client
        if not self._has_answered:
            if not any(each.text or each.flags for each in found):
                raise HarnessError(
                    f"{client.answer.name} is empty in every reply, which is like {client.shape}; "
                    "give the answer's path as answer=PATH"
                )
            if not (client.contexts.is_proven or self._sends_contexts):
                say(
                    f"{self.settings.address} does not say what it read. If that is in its reply, "
                    f"set contexts=PATH; it is like {client.contexts.shape or client.shape}"
                )
        self._has_answered = True
        if self._sends_contexts and not client.contexts.is_proven:
            pairs = zip(found, contexts, strict=True)
            return [replace(each, contexts=Material.of(c, 0).chunks) for each, c in pairs]
        return found

    def sessions(self, contexts: Sequence[Context]) -> list[list[Context]]:
        """A context joins the session that has come as far as its last question but one."""
        if not self._keeps_history:
            return super().sessions(contexts)
        sessions: list[list[Context]] = []
        by_messages: dict[tuple[str, ...], list[Context]] = {}
        for context in contexts:
            said = tuple(each["content"] for each in alternating(Material.of(context, 0).turns))
            if not (session := by_messages.pop(said[:-2], [])):
                sessions.append(session)
            session.append(context)
            by_messages[said] = session
        return sessions

    def answers(self, session: Sequence[Context]) -> Iterator[Prediction]:
        # A new id each time, so that the service remembers nothing of another run.
        conversation: Any = "" if self.settings.conversation else str(uuid.uuid4())
        sent = 0
        for context in session:
            material = Material.of(context, 0)
            messages = alternating(material.turns)
            if self._keeps_history:
                for end in range(sent + 1, len(messages), 2):
                    if messages[end - 1]["content"] != NO_MESSAGE:
                        reply = self._send(context, material, messages[:end], conversation)
                        conversation = reply.conversation or conversation
            prediction, given = self._send(context, material, messages, conversation)
            conversation, sent = given or conversation, len(messages) + 1
            if len(messages) > 1 and not (self._sends_history or self._keeps_history):
                prediction = replace(prediction, flags=(*prediction.flags, "no-history"))
            yield prediction

    def _send(
        self, context: Context, material: Material, messages: Messages, conversation: Any
    ) -> ServiceReply:
        values = _variables(messages, material.passages, context.id, conversation)
        return self._client.ask(self._url.filled_address(values), self._body.filled(values))


def _body(settings: ServiceSettings) -> Any:
    """The template with the settings' further fields. Those replace the default if they can."""
    if settings.template:
        body = _read_template(settings.template)
    else:
        typed = PLACEHOLDER.findall(f"{settings.url} {json.dumps(settings.request)}")
        body = {"question": "{{question}}", "messages": "{{messages}}"}
        if any(each.startswith(tuple(_QUESTION)) for each in typed):
            body = {}
    if not isinstance(body, dict):
        if settings.request or settings.method == "GET":
            raise InputError("request.FIELD and method=GET need a template that is a JSON object")
        return body
    try:
        return settings.request_body(body)
    except (AttributeError, TypeError):
        raise InputError(
            "a request.FIELD lies within a part of the template that is no object"
        ) from None


def _read_template(template: str) -> Any:
    is_inline = template.lstrip().startswith(("{", "["))
    text = template if is_inline else read_text(Path(template), MAX_SETTINGS_BYTES)
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(
            f"{'template' if is_inline else template} is not valid JSON: {error}. A placeholder "
            'goes within quotes, even one for a list: "messages": "{{messages}}"'
        ) from None
