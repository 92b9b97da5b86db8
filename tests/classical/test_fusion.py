import math

import numpy as np
import pytest
import torch

from tirg.classical.fusion import RULES


def slow(rule, wanted, row):
    p = [row[concept] for concept in wanted]
    if rule == "tiers":
        order = np.argsort(-row)
        labels = order[
            : next((n for n in range(1, len(row)) if row[order[n]] <= 0.75 * row[order[n - 1]]), None)
        ]
        return (
            (set(labels) == set(wanted), len(set(labels) & set(wanted)), sum(p))
            if set(labels) & set(wanted)
            else None
        )
    return {
        "sum": sum(p),
        "filtered-sum": sum(p) if max(p) > 0.5 else None,
        "product": math.prod(p),
        "filtered-product": math.prod(p) if min(p) > 0.03 else None,
        "minimum": min(p),
        "noisy-or": 1 - math.prod(1 - value for value in p),
    }[rule]


@pytest.mark.parametrize("rule", RULES)
def test_each_rule_ranks_as_its_definition_says(rule):
    table, sets = np.random.default_rng(0).random((80, 6), np.float32) ** 2, [[0, 1], [2], [1, 3, 4]]
    weights = torch.tensor([[float(concept in wanted) for concept in range(6)] for wanted in sets])
    for wanted, scores in zip(sets, RULES[rule](weights, torch.tensor(table)), strict=True):
        expected = {n: value for n, row in enumerate(table) if (value := slow(rule, wanted, row)) is not None}
        ranked = [n for n in scores.argsort(descending=True).tolist() if scores[n] > -math.inf]
        assert ranked == sorted(expected, key=expected.get, reverse=True)


def test_a_negative_weight_asks_for_absence_and_a_fraction_counts_less():
    scores = RULES["product"](torch.tensor([[0.5, -1.0, 0.0]]), torch.tensor([[0.64, 0.75, 0.1]]))
    assert scores.item() == pytest.approx((0.8 * 0.25) ** (1 / 1.5))
