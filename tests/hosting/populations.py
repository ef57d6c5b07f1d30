"""Seeded trials of the bound. `python -m tests.hosting.populations` prints the docs' table."""

import random

from reports.receipts.estimator import Sample, cautious_baseline, margin, weight_of


def cheap(share):
    return lambda chance: 0.02 if chance.random() < share else chance.gauss(1, 0.03)


# Each gives the teacher's real bill as a multiple of the formula's value.
POPULATIONS = {
    "Symmetric": lambda chance: chance.uniform(0.5, 1.5),
    "Right-skewed": lambda chance: chance.lognormvariate(0, 0.8),
    "1% very cheap": cheap(0.01),
    "3% very cheap": cheap(0.03),
    "10% very cheap": cheap(0.10),
}


def trials(name, audits, runs, answers=3000):
    """How often the bound is at or below the truth, and its mean as a share of the truth."""
    chance = random.Random(f"{name} {audits}")
    formulas = [round(1200 * chance.lognormvariate(0, 0.25)) for _ in range(answers)]
    bills = [(x, round(x * POPULATIONS[name](chance))) for x in formulas]
    truth, weight, bounds = sum(y for _, y in bills), weight_of(f"{audits / answers:.6f}"), []
    for _ in range(runs):
        sample = Sample()
        for x, y in chance.sample(bills, audits):
            sample.add(x, y, weight)
        baseline, variance = cautious_baseline(sample, answers, sum(formulas))
        bounds.append(baseline - margin(variance))
    return sum(bound <= truth for bound in bounds) / runs, sum(map(float, bounds)) / runs / truth


if __name__ == "__main__":
    for name in POPULATIONS:
        cells = (
            f"{held:.1%} | {size:.1%}"
            for held, size in (trials(name, n, 10_000) for n in (35, 330))
        )
        print(f"| {name} | {' | '.join(cells)} |")
