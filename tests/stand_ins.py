"""Stand-ins for the default metrics' models, which tests cannot download."""

import transformers

from harness.engine import entailment, similarity
from harness.engine.tiny_backbones import tiny_backbone
from harness.metrics.answers import Relevance
from harness.metrics.faithfulness import Faithfulness
from harness.metrics.support import words


def stand_in_for_the_default_models(monkeypatch):
    """Folders of their names come before the hub. A text entails another with most of its words."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(tiny_backbone("tiny-encoder"))
    config = transformers.BertConfig(
        vocab_size=len(tokenizer),
        id2label={0: "contradiction", 1: "neutral", 2: "entailment"},
        hidden_size=8,
        intermediate_size=8,
        num_attention_heads=1,
        num_hidden_layers=1,
    )
    for name in (Faithfulness().model, Relevance().model):
        transformers.BertForSequenceClassification(config).save_pretrained(name)
        tokenizer.save_pretrained(name)

    def share(text, part):
        return len({*words(text)} & {*words(part)}) / len({*words(part)})

    def logits(title, model, pairs, *_):
        return [[9, 0, -9] if share(*each) > 0.5 else [-9, 0, 9] for each in pairs]

    monkeypatch.setattr(entailment, "inference_logits", logits)
    monkeypatch.setattr(similarity, "cosines", lambda _, pairs, __: [share(*p) for p in pairs])
