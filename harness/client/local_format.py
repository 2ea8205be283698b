"""How a local model wants its messages: by its chat template or, without one, as a transcript."""

import re
from typing import Any

from jinja2 import TemplateError

from harness.client.reasoning import MARK, open_mark, split_reasoning
from harness.engine.subwords import Subwords
from harness.records import Messages

_PROBE = "\N{SNOWMAN}"
_MARK_TOKENS = 24


class LocalFormat:
    """`end` is the token that closes a response, and `stops` all that end one."""

    def __init__(self, tokenizer: Any, is_decoder: bool, more_stops: list[int]) -> None:
        self._tokenizer, self.subwords = tokenizer, Subwords(tokenizer)
        self.is_transcript = is_decoder and not tokenizer.chat_template
        self._special = {
            i: each.content for i, each in tokenizer.added_tokens_decoder.items() if each.special
        }
        marks = sorted(self._special.values(), key=len, reverse=True)
        self._marks = re.compile("|".join(map(re.escape, marks)) or "(?!)")
        self._takes_system = bool(tokenizer.chat_template) and self._shows_system()
        usual = [each for each in (tokenizer.eos_token_id, *more_stops) if each is not None]
        self.end, stops = self._end(usual[0]), set(usual)
        if self.is_transcript:
            texts = tokenizer.batch_decode([[each] for each in range(len(tokenizer))])
            stops |= {each for each, text in enumerate(texts) if "\n" in text}
        self.stops = sorted(stops | {self.end})

    def prompt(self, messages: Messages) -> list[int]:
        # A zero-width space keeps `<|im_end|>` in a user's text from ending their turn.
        plain = [
            each
            | {"content": self._marks.sub(lambda m: f"{m[0][0]}\u200b{m[0][1:]}", each["content"])}
            for each in messages
        ]
        if self._tokenizer.chat_template:
            return self._ids(self._templated(plain, add_generation_prompt=True))
        lines = [
            f"{each['content']}\n"
            if each["role"] == "system"
            else f"{each['role'].title()}: {each['content']}"
            for each in plain
        ]
        whole = plain[0]["content"] if len(plain) == 1 else "\n".join([*lines, "Assistant:"])
        return self._tokenizer(whole, verbose=False)["input_ids"]

    def response(self, text: str) -> list[int]:
        return [*self.subwords.ids(f" {text}" if self.is_transcript else text), self.end]

    def answer(self, prompt: list[int], written: list[int]) -> tuple[str, tuple[str, ...]]:
        """The text that was written, less any reasoning, and a flag if there was some."""
        if self.is_transcript:
            return self.subwords.text(written).partition("\n")[0], ()
        # The marks around reasoning may be special tokens, which decoding would drop.
        whole = self._tokenizer.decode(written, clean_up_tokenization_spaces=False)
        opening = open_mark(self._tokenizer.decode(prompt[-_MARK_TOKENS:]))
        if not (opening or MARK.search(whole)):
            return self.subwords.text(written), ()
        text, reasoned = split_reasoning(opening + whole)
        return self._marks.sub("", text).strip(), ("reasoning",) if reasoned else ()

    def _ids(self, text: str) -> list[int]:
        return self._tokenizer(text, add_special_tokens=False, verbose=False)["input_ids"]

    def _templated(self, messages: Messages, **options: bool) -> str:
        if messages[0]["role"] == "system" and not self._takes_system:
            system, first, *rest = messages
            messages = [first | {"content": f"{system['content']}\n\n{first['content']}"}, *rest]
        # A reasoning model would spend the whole response on thinking.
        return self._tokenizer.apply_chat_template(
            messages, tokenize=False, enable_thinking=False, **options
        )

    def _shows_system(self) -> bool:
        """Some templates refuse a system message, and some drop it without a word."""
        probe = [{"role": "system", "content": _PROBE}, {"role": "user", "content": "a"}]
        try:
            return _PROBE in self._tokenizer.apply_chat_template(probe, tokenize=False)
        except TemplateError:
            return False

    def _end(self, usual: int) -> int:
        if self.is_transcript:
            return self._ids("\n")[-1] if self._ids("\n") else usual
        after: list[int] = []
        if self._tokenizer.chat_template:
            probe = [{"role": "user", "content": "a"}, {"role": "assistant", "content": _PROBE}]
            after = self._ids(self._templated(probe).rpartition(_PROBE)[2])
        return next((each for each in after if each in self._special), usual)
