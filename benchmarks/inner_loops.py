"""Three inner loops, on generated numbers: a feedback round, sketching, and the pyramid match Gram matrix.

    python benchmarks/inner_loops.py

It needs the package datasketch.
"""

from timeit import repeat

import numpy as np
from datasketch import MinHash as PeerMinHash
from sklearn.svm import SVC

from tirg.classical.hashing.sketches import MinHash, Sketcher
from tirg.classical.hashing.vocabulary import LocalFeatures
from tirg.classical.mil.bags import Bags
from tirg.classical.mil.pyramid import Grids, Pyramids, gram
from tirg.config.schema import FeedbackOptions
from tirg.core.ranking import rank
from tirg.feedback.reranking import Feedback

rng = np.random.default_rng(0)


def seconds(work, times=3):
    return min(repeat(work, number=1, repeat=times))


def feedback():
    """45 marks over 100,000 × 512. Ours also fits and ranks. scikit-learn only scores."""
    gallery = rng.standard_normal((100_000, 512), np.float32) / 512**0.5
    marked, first = np.arange(45), rng.random(len(gallery), np.float32)
    liked, learner, ties = marked % 3 == 0, Feedback(gallery, FeedbackOptions()), np.arange(len(gallery))
    svc = SVC(C=100).fit(gallery[marked], liked)
    theirs = seconds(lambda: svc.decision_function(gallery), 2)
    for method in ("svm", "bayes-svm"):
        ours = seconds(
            lambda m=method: rank(lambda _: learner.refine(m, marked, liked, first)[None], 1, ties, 50)
        )
        print(f"{method}: {1000 * ours:.0f} ms, SVC {1000 * theirs:.0f} ms: {theirs / ours:.1f}×")


def sketching():
    """1,000 sets of 200 words, with 1,000 hash functions."""
    sets = [rng.permutation(1000)[:200] for _ in range(1000)]
    signatures, places = rng.integers(2**63, size=(200, 2), dtype=np.uint64), rng.random((200, 3))
    encoded = [[b"%d" % word for word in words] for words in sets]
    theirs = seconds(lambda: PeerMinHash.bulk(encoded, num_perm=1000), 2)
    hashes, sketcher = MinHash(1000, 1000, 0), Sketcher(1000, 500, 1, 0)
    for job, ours in (
        ("min-hashes", seconds(lambda: list(map(hashes, sets)))),
        (
            "with keys and signatures",
            seconds(lambda: [sketcher(LocalFeatures(s, signatures, places, 1.0)) for s in sets]),
        ),
    ):
        print(f"{job}: {1000 * ours:.0f} ms, datasketch {1000 * theirs:.0f} ms: {theirs / ours:.1f}×")


def pyramid_match():
    bags, grids = Bags.of(list(rng.standard_normal((1500, 30, 30)))), Grids.draw(30, 16, 6, rng)

    def matches():
        return gram(Pyramids(bags, grids).rows(np.arange(1500)))

    print(f"The Gram matrix of 1,500 bags of 30 instances: {seconds(matches, 1):.1f} s")


if __name__ == "__main__":
    feedback()
    sketching()
    pyramid_match()
