"""A made-up model whose skill depends on its seed, and that trains in no time."""

import harness
from tests.support import write_code

SOURCE = """
import json, random

class Trainee:
    def __init__(self, design="a", skill=0.6, luck=0.1):
        self.design, self.skill, self.luck = design, skill, luck

    def fit(self, training):
        self.skill += random.Random(f"{self.design}{training.seed}").gauss(0, self.luck)

    def save(self, folder):
        (folder / "skill.json").write_text(json.dumps(self.skill))

    def load(self, folder):
        self.skill = json.loads((folder / "skill.json").read_text())

    def generate(self, contexts):
        return [
            each.document.text if random.Random(each.id).random() < self.skill else "zz"
            for each in contexts
        ]
"""


def train(seeds=(), *, also=(), out="runs", **designs):
    """Each design is a string of settings, such as `skill=0.9`."""
    write_code("trainee.py", SOURCE)
    models = [
        f"{name}=trainee.py:Trainee,design={name}{',' if settings else ''}{settings}"
        for name, settings in designs.items()
    ]
    return harness.run(
        "demo", models=[*models, *also], seeds=seeds, metrics=["f1"], floors=False, out=out
    )
