"""The two kinds of judge: one that writes its judgment, and one whose probabilities are read."""

from abc import ABC, abstractmethod
from collections.abc import Generator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple

from harness.client import keys
from harness.client.settings import EndpointClientSettings, LocalClientSettings
from harness.credentials import fingerprint
from harness.engine import backbone_files
from harness.errors import HarnessError
from harness.files import hash_value
from harness.metrics.judge.forecast import Forecast
from harness.metrics.judge.prompt import LEAD, Material, Question
from harness.metrics.judge.settings import JudgeSettings
from harness.metrics.metric import Failed
from harness.metrics.outputs import Work

if TYPE_CHECKING:
    from harness.client.choices import ChoiceScorer
    from harness.client.endpoint import EndpointClient

_TRIES = 3
# For the plan, since an endpoint's tokeniser is unknown. These hold for English.
_BYTES_A_TOKEN, _TOKENS_A_REPLY = 4, 60


class Judgment(NamedTuple):
    """`value` is that of the `choice` or, where probabilities are known, the expected one."""

    value: float
    choice: str
    reason: str


# By the material's place, in any order.
Judgments = Generator[tuple[int, Judgment | Failed], None, None]


class JudgeModel(ABC):
    @abstractmethod
    def definition(self, question: Question) -> str: ...

    @abstractmethod
    def check_installed(self) -> None: ...

    @abstractmethod
    def forecast(self, question: Question, materials: Sequence[Material]) -> Forecast: ...

    @abstractmethod
    def judge(self, question: Question, materials: Sequence[Material], work: Work) -> Judgments:
        """Each judgment is in the journal before it is given, so that none is made twice."""


def _prompt_hash(question: Question, with_reason: bool) -> str:
    return hash_value(question.messages({}, with_reason, again=with_reason))[:8]


def _tokens(question: Question, materials: Sequence[Material], with_reason: bool) -> int:
    messages = (each for own in materials for each in question.messages(own, with_reason))
    return sum(len(each["content"].encode(errors="replace")) for each in messages) // _BYTES_A_TOKEN


@dataclass(frozen=True, eq=False)
class RemoteJudge(JudgeModel):
    endpoint: EndpointClientSettings
    settings: JudgeSettings

    def definition(self, question: Question) -> str:
        endpoint = self.endpoint
        # Two servers may give one name to different models, but the address may be private.
        server = "openai" if keys.is_openai(endpoint.base_url) else fingerprint(endpoint.base_url)
        parts = [f"model:{_last_part(endpoint.name)}", f"server:{server}"]
        parts += [f"temperature:{endpoint.temperature}", f"prompt:{_prompt_hash(question, True)}"]
        more = [endpoint.request, endpoint.output_tokens, self.settings.json_schema]
        if any(more) or "/" in endpoint.name:
            parts.append(f"request:{fingerprint(hash_value([endpoint.name, *more]))}")
        return "|".join(parts)

    def check_installed(self) -> None:
        from harness.client.endpoint import EndpointClient

        EndpointClient(self.endpoint)

    def forecast(self, question: Question, materials: Sequence[Material]) -> Forecast:
        read, written = _tokens(question, materials, True), _TOKENS_A_REPLY * len(materials)
        cost, variable = self.settings.cost(read, written), self.endpoint.key_variable
        key = f"the key in {variable}" if variable else "no key"
        return Forecast(len(materials), read, written, cost, f"{key} to {self.endpoint.address}")

    def judge(self, question: Question, materials: Sequence[Material], work: Work) -> Judgments:
        from harness.client.endpoint import EndpointClient

        client = EndpointClient(self._endpoint_for(question))
        done = {row["of"]: Judgment(*row["judgment"]) for row in work.journal if "judgment" in row}
        names = list(map(hash_value, materials))
        yield from ((place, done[name]) for place, name in enumerate(names) if name in done)
        pool, errors = ThreadPoolExecutor(self.endpoint.concurrency), []

        def ask(place: int) -> tuple[int, Judgment | Failed]:
            try:
                return place, _ask(client, question, materials[place], work)
            except HarnessError as error:
                errors.append(error)  # the first is the cause, and the rest were stopped by it
                client.stopping.set()
                raise errors[0] from None

        try:
            futures = [pool.submit(ask, n) for n, name in enumerate(names) if name not in done]
            yield from (each.result() for each in as_completed(futures))
        finally:
            client.stopping.set()
            pool.shutdown(cancel_futures=True)
            self._count(work)

    def _endpoint_for(self, question: Question) -> EndpointClientSettings:
        if not self.settings.json_schema:
            return self.endpoint
        schema = {"name": "judgment", "strict": True, "schema": question.schema}
        form = {"response_format": {"type": "json_schema", "json_schema": schema}}
        return self.endpoint.model_copy(update={"request": self.endpoint.request | form})

    def _count(self, work: Work) -> None:
        """From the journal, which also has the requests of an interrupted run."""
        counts = [row["tokens"] for row in work.journal if "tokens" in row]
        if counts:
            work.spent["requests"] = len(counts)
        if counts and all(counts):  # an endpoint that does not count has not said 0
            read, written = map(sum, zip(*counts, strict=True))
            work.spent.update({"prompt": read, "completion": written})
            if (cost := self.settings.cost(read, written)) is not None:
                work.spent["dollars"] = cost


def _ask(
    client: "EndpointClient", question: Question, material: Material, work: Work
) -> Judgment | Failed:
    from harness.client.endpoint import TooLong

    for tries in range(_TRIES):
        try:
            reply = client.complete(question.messages(material, True, again=tries > 0))
        except TooLong:
            return Failed("it does not fit the judge's window")
        if "filtered" in reply.flags:
            work.journal.append({"tokens": reply.tokens or (0, 0)})
            return Failed("the endpoint filtered it")
        row: dict[str, Any] = {"tokens": reply.tokens}
        if found := question.read(reply.text, material):
            judgment = Judgment(question.values[found[0]], *found)
            work.journal.append(row | {"of": hash_value(material), "judgment": list(judgment)})
            return judgment
        work.journal.append(row)
    said = " ".join(reply.text.split())[:200]
    return Failed(f"none of {_TRIES} replies had an answer on the scale; the last was {said!r}")


@dataclass(frozen=True, eq=False)
class LocalJudge(JudgeModel):
    """`questions` are those of all the criteria, whose prompts differ only at the end."""

    local: LocalClientSettings
    questions: tuple[Question, ...]

    def definition(self, question: Question) -> str:
        name, precision = self.local.backbone, self.local.precision
        model = f"model:{_last_part(name)}@{backbone_files.revision(name)[:8]}"
        own = "" if precision == "auto" else f"|precision:{precision}"
        return f"{model}{own}|expected-choice|prompt:{_prompt_hash(question, False)}"

    def check_installed(self) -> None:
        if self.local.backbone not in backbone_files.TINY:
            backbone_files.fetch(self.local.backbone)

    def forecast(self, question: Question, materials: Sequence[Material]) -> Forecast:
        return Forecast(len(materials), _tokens(question, materials, False))

    def judge(self, question: Question, materials: Sequence[Material], work: Work) -> Judgments:
        done = {row["of"]: Judgment(*row["judgment"]) for row in work.journal}
        later = self.questions[self.questions.index(question) :]
        # In this order, neighbours share the longest beginnings.
        for place in sorted(range(len(materials)), key=lambda n: list(materials[n].values())):
            if (name := hash_value(materials[place])) in done:
                yield place, done[name]
                continue
            scorer = _scorer(self.local, work.device)
            # The scorer remembers those of the later criteria, which cost little at this point.
            found, *_ = [_weigh(scorer, each, materials[place]) for each in later]
            if isinstance(found, Judgment):
                work.journal.append({"of": name, "judgment": list(found)})
            yield place, found
        if len(later) == 1:
            _loaded.cache_clear()  # the next system may need the memory


def _weigh(scorer: "ChoiceScorer", question: Question, material: Material) -> Judgment | Failed:
    values = question.values
    found = scorer.probabilities(question.messages(material, False), [LEAD + c for c in values])
    if found is None:
        return Failed(f"it does not fit the judge's window of {scorer.window:,} tokens")
    shares = dict(zip(values, found, strict=True))
    reason = "probabilities " + ", ".join(f"{c}: {share:.0%}" for c, share in shares.items())
    expected = sum(values[choice] * share for choice, share in shares.items())
    return Judgment(expected, max(shares, key=shares.__getitem__), reason)


def _scorer(settings: LocalClientSettings, device: str) -> "ChoiceScorer":
    return _loaded(settings, backbone_files.revision(settings.backbone), device)


@lru_cache(maxsize=1)
def _loaded(settings: LocalClientSettings, revision: str, device: str) -> "ChoiceScorer":
    from harness.client.choices import ChoiceScorer

    return ChoiceScorer(settings, device)


def _last_part(name: str) -> str:
    """A model's name may be a path on its owner's machine."""
    return name.replace("\\", "/").rstrip("/").rpartition("/")[2]
