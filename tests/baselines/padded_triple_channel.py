"""The triple-channel paper's equations in plain padded PyTorch, sharing no code with the model."""

import math

import torch
from torch.nn.functional import layer_norm, linear, multi_head_attention_forward
from torch.nn.utils.rnn import pad_sequence

START = 2


class PaddedTripleChannel:
    def __init__(self, weights, layers, heads):
        self.w, self.layers, self.heads = weights, layers, heads
        self.words = weights["embedding.tokens.weight"]
        self.width = self.words.shape[1]

    def embed(self, sequences):
        """From lists of (token, speaker or None): states [length, batch, width], and padding."""
        speakers, rows = self.w["embedding.speakers.weight"], []
        for sequence in sequences:
            vectors = [self.words[t] + (speakers[s] if s else 0) for t, s in sequence]
            rows.append(torch.stack(vectors) * math.sqrt(self.width) + self.position(len(vectors)))
        padding = [torch.zeros(len(row), dtype=torch.bool) for row in rows]
        return pad_sequence(rows), pad_sequence(padding, batch_first=True, padding_value=True)

    def position(self, length):  # equation 3
        def entry(pos, d):
            if d % 2 == 0:
                return math.sin(pos / 10000 ** (d / self.width))
            return math.cos(pos / 10000 ** ((d - 1) / self.width))

        return torch.tensor([[entry(pos, d) for d in range(self.width)] for pos in range(length)])

    def parameters(self, name):
        return self.w[f"{name}.weight"], self.w[f"{name}.bias"]

    def add_norm(self, name, states, update):
        return layer_norm(states + update, [self.width], *self.parameters(f"{name}.residual.norm"))

    def multi_head(self, name, states, memory, padding, mask=None):
        inward = [self.parameters(f"{name}.{part}") for part in ("query", "key", "value")]
        weight, bias = map(torch.cat, zip(*inward, strict=True))
        update, _ = multi_head_attention_forward(
            states, memory, memory, self.width, self.heads, weight, bias, None, None, False, 0.0,
            *self.parameters(f"{name}.output"), key_padding_mask=padding, attn_mask=mask,
        )  # fmt: skip
        return self.add_norm(name, states, update)

    def ffn(self, name, states):  # equation 7
        inner = linear(states, *self.parameters(f"{name}.expand")).relu()
        return self.add_norm(name, states, linear(inner, *self.parameters(f"{name}.contract")))

    def logits(self, items, order="dhu"):
        """[target tokens, words], the examples end to end."""

        def spoken(turns):
            return [(token, turn.speaker) for turn in turns for token in turn.tokens]

        u, u_pad = self.embed([spoken([item.utterance]) for item in items])
        h, h_pad = self.embed([spoken(item.history) for item in items])
        d, d_pad = self.embed([[(t, None) for t in item.document.tokens] for item in items])
        for n in range(self.layers):
            block = f"encoder.{n}"
            own = [
                self.multi_head(f"{block}.self_reference", states, states, padding)  # equation 4
                for states, padding in ((u, u_pad), (h, h_pad), (d, d_pad))
            ]
            joined, padding = torch.cat(own), torch.cat([u_pad, h_pad, d_pad], 1)  # equation 5
            joined = self.multi_head(f"{block}.global_reference", joined, joined, padding)
            parts = joined.split([len(u), len(h), len(d)])
            u, h, d = (self.ffn(f"{block}.feed_forward", part) for part in parts)  # equation 8
        r, r_pad = self.embed(
            [[(t, item.responder) for t in (START, *item.target.tokens[:-1])] for item in items]
        )
        channels = {"d": (d, d_pad), "h": (h, h_pad), "u": (u, u_pad)}
        channels["parallel"] = torch.cat([h, d, u]), torch.cat([h_pad, d_pad, u_pad], 1)
        memories = [channels[name] for name in ([order] if order == "parallel" else order)]
        future = torch.ones(len(r), len(r), dtype=torch.bool).triu(1)
        for n in range(self.layers):
            block = f"decoder.blocks.{n}"
            r = self.multi_head(f"{block}.self_attention", r, r, r_pad, future)  # equation 9
            for place, memory in enumerate(memories):  # equation 10
                r = self.multi_head(f"{block}.cross_attentions.{place}", r, *memory)
            r = self.ffn(f"{block}.feed_forward", r)  # equation 11
        return r.transpose(0, 1)[~r_pad] @ self.words.T  # equation 12
