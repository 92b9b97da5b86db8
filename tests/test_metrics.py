import numpy as np

from tirg.metrics import hits, recall


def test_recall_worked_out_on_paper():
    labels = ["a", "a", "b", "c"]
    positions = np.array([[1, 2, 3], [0, 1, 2], [3, 0, 1], [0, 1, -1], [0, 2, 3]])
    # First hits: rank 1, rank 3, rank 2 (twice, counted once), none (-1 is not the last image), none.
    found = hits(positions, labels, ["a", "b", "a", "c", "not in the gallery"])
    assert recall(found, [1, 2, 3, 50]) == {"R@1": 20.0, "R@2": 40.0, "R@3": 60.0, "R@50": 60.0}
