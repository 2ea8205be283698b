"""The retrieval demo: a made-up town's services, put together from model-written phrasings."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from harness.suites.demo import Picker, read_phrasings
from harness.suites.multidoc2dial import MULTIDOC2DIAL, dataset_of
from harness.suites.multidoc2dial_files import Corpus, ServiceDialogue, ServiceMessage
from harness.suites.passages import Phrase, Source, cut_by_structure
from harness.suites.suite import Dataset

_DIALOGUES = {"train": 72, "validation": 12, "test": 24}
_SERVICES_A_DIALOGUE = 2
_QUESTIONS_A_SERVICE = 2


def load(data: Path | None) -> Dataset:
    parts, note = read_phrasings("demo_multidoc", data)
    domains = [name for name, value in parts.items() if isinstance(value, dict)]
    sources = [
        _source(parts[d]["sections"], each) for d in domains for each in parts[d]["services"]
    ]
    dialogues = {
        split: [
            _dialogue(parts, domains[n % len(domains)], f"{split}-{n:03d}") for n in range(size)
        ]
        for split, size in _DIALOGUES.items()
    }
    return replace(dataset_of(Corpus(sources, dialogues), cut_by_structure), notes=(note,))


def _source(sections: list[dict[str, Any]], service: dict[str, str]) -> Source:
    text, phrases = "", {}
    for section in sections:
        title = section["title"]
        for place, template in enumerate([title, *section["phrases"]], -1):
            said = template.format(**service)
            phrase = Phrase(len(text), len(text) + len(said), title, title, (), said)
            phrases[f"{title} {place}"] = phrase
            text += f"{said} "
    return Source(service["name"], service["name"].capitalize(), text, phrases)


def _dialogue(parts: dict[str, Any], domain: str, name: str) -> ServiceDialogue:
    pick, messages = Picker(name), list[ServiceMessage]()
    for service in pick.some(parts[domain]["services"], _SERVICES_A_DIALOGUE):
        lead = pick(parts["switches" if messages else "openings"])
        for section in pick.some(parts[domain]["sections"], _QUESTIONS_A_SERVICE):
            exchange = pick(section["exchanges"])
            cited = tuple((service["name"], f"{section['title']} {n}") for n in exchange["cites"])
            question, lead = f"{lead} {pick(exchange['questions'])}".strip(), ""
            for role, text in (("user", question), ("agent", pick(exchange["answers"]))):
                turn = str(len(messages) + 1)
                messages.append(ServiceMessage(turn, role, "", text.format(**service), cited))
    return ServiceDialogue(name, domain, tuple(messages))


DEMO_MULTIDOC = replace(
    MULTIDOC2DIAL,
    description="A small model-written imitation of multidoc2dial; no data to download",
    load=load,
    split="test",
    published=(),
)
