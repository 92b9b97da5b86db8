"""Says in plain sentences which method won a comparison, and whether its lead is real."""

from typing import Any

from tirg.evaluation.comparison import Comparison, is_worse


def verdict(comparison: Comparison) -> str:
    metric = comparison.headline
    best, *others = comparison.standings(metric)
    if not others:
        return (
            f"{best['method']} has {metric} {best[metric]:.1f}. There is no other method to compare it with."
        )
    tied = [record for record in others if not is_worse(record, metric)]
    outcome = _tie(best, tied, metric) if tied else _lead(comparison, best, others[0], metric)
    return " ".join([outcome, *_other_leaders(comparison, [best, *tied])])


def _tie(best: dict[str, Any], tied: list[dict[str, Any]], metric: str) -> str:
    *first, last = (f"{record['method']} ({record[metric]:.1f})" for record in (best, *tied))
    return (
        f"There is no clear winner on {metric}: {', '.join(first)} and {last} are tied. "
        "None is significantly behind the first, so their order may be chance."
    )


def _lead(comparison: Comparison, best: dict[str, Any], second: dict[str, Any], metric: str) -> str:
    lead = (
        f"{best['method']} has the best {metric}, {best[metric]:.1f}, which is "
        f"{best[metric] - second[metric]:.1f} points ahead of {second['method']}."
    )
    if once := [r["method"] for r in (best, second) if r["method"] in comparison.trained_once]:
        return (
            f"{lead} The choice of queries does not explain the lead, but with one run of "
            f"{' and '.join(once)} it may be luck in training."
        )
    differences = comparison.differences(best["method"], second["method"])
    unlike = " The two differ in recipe or budget, which may be its cause." * bool(differences)
    return f"{lead} The lead is real: it is more than the seeds and the choice of queries explain.{unlike}"


def _other_leaders(comparison: Comparison, leaders: list[dict[str, Any]]) -> list[str]:
    """A sentence for each other metric on which a leader is significantly behind."""
    sentences = []
    for metric in comparison.metrics:
        if behind := ", ".join(record["method"] for record in leaders if is_worse(record, metric)):
            best = comparison.standings(metric)[0]["method"]
            sentences.append(f"On {metric}, {best} leads, and another method significantly beats {behind}.")
    return sentences
