"""The highest R@1 that generated CSS allows: an `add` edit may fit several scenes of the gallery.

python benchmarks/css_ceiling.py
"""

from collections import defaultdict
from statistics import fmean

from tirg.data.benchmarks.css.generated import GeneratedCss
from tirg.data.options import GeneratedCssOptions


def objects(label: str) -> frozenset[str]:
    return frozenset(label.split(", "))


def main() -> None:
    split = GeneratedCss(GeneratedCssOptions(name="css-generated")).read("test")
    scene_of = {item.id: objects(item.label) for item in split.items}
    additions = defaultdict(set)
    for scene in scene_of.values():
        for added in scene:
            additions[scene - {added}].add(added)
    chances = []
    for query in split.queries:
        verb, *words = query.text.split()
        named = set(words) - {"object", "to"}
        fitting = sum(named <= set(added.split()) for added in additions[scene_of[query.source]])
        chances.append(1 / fitting if verb == "add" else 1)
    print(f"R@1 is at most {100 * fmean(chances):.1f} in expectation, on {len(chances):,} queries.")


if __name__ == "__main__":
    main()
