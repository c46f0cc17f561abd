"""Seeded text for the scripted model. Only `plan` ever names a plan item."""

import random

MODULES = ["ledger", "invoice", "refund", "payout", "tariff", "receipt", "dunning", "coupon", "export"]
PARTS = ["reader", "writer", "cache", "validator", "scheduler", "formatter", "index", "adapter"]
CHORES = ["Migrate", "Benchmark", "Document", "Simplify", "Fuzz"]
SENTENCES = [
    "The {thing} in {file} keeps amounts as floats, which explains the drift near line {n}.",
    "Reading {file} showed that the {thing} is called from {n} places, most of them in tests.",
    "The user wants the billing service tidied without any change to what the {thing} returns.",
    "A run of {n} cases against the {thing} passed, apart from one that depends on the locale.",
    "We decided to leave {file} alone for now, because the {thing} is shared with another team.",
    "An import cycle between {file} and the {thing} went away once the constants had moved.",
    "The {thing} retries up to {n} times with no pause, and {file} hides the resulting errors.",
    "Nothing in {file} covers an empty batch, so the {thing} has never been tried with one.",
    "Timestamps reach the {thing} in local time, although {file} documents them as UTC.",
    "The fixture behind {file} has {n} rows and is the only realistic input for the {thing}.",
]


class Prose:
    def __init__(self, seed):
        self.random = random.Random(seed)

    def _thing(self):
        return f"{self.random.choice(MODULES)} {self.random.choice(PARTS)}"

    def sentences(self, count):
        return [
            sentence.format(
                thing=self._thing(),
                file=f"src/{self._thing().replace(' ', '/')}.py",
                n=self.random.randrange(12, 900),
            )
            for sentence in self.random.sample(SENTENCES, count)
        ]

    def paragraph(self, count):
        return " ".join(self.sentences(count))

    def plan(self):
        """Items that no other plan shares, so that one which crosses over is noticed."""
        return [
            f"{chore} the {self._thing()} for ticket {self.random.randrange(1000, 10000)}" for chore in CHORES
        ]

    def fill(self, template):
        """Put a fresh sentence or two at each `{}` of a client's summary format."""
        slots = template.count("{}")
        return template.format(*(self.paragraph(self.random.randint(1, 2)) for _ in range(slots)))
