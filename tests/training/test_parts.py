import itertools

import numpy as np
import pytest
import torch

from tests.fixtures import benchmark
from tirg.config import load_config
from tirg.config.training import TrainOptions
from tirg.models.options import Sampling
from tirg.training.augmentation import flipped, halved, recoloured, recoloured_text
from tirg.training.optimization import set_rate
from tirg.training.sampler import Sampler


def test_an_epoch_shows_each_source_once_with_two_different_edits(mitstates):
    config = load_config("mitstates-paper.yaml", [f"data.root={mitstates}", "train.batch=9"])
    split = config.data.create().read("train")
    neural = config.retriever
    batches = [Sampler(split, neural.train, neural.sampling(), neural.seed).batch(step) for step in range(3)]
    assert sorted(np.concatenate([batch.sources for batch in batches])) == list(range(27))
    for batch in batches:
        assert all(first != second for first, second in zip(batch.texts[::2], batch.texts[1::2], strict=True))
        for source, text, target in zip(batch.sources.repeat(2), batch.texts, batch.targets, strict=True):
            assert split.items[target].label == f"{text} {split.items[source].group}"


def test_flips_and_halving():
    pixels = torch.arange(0, 32, 2, dtype=torch.uint8).view(1, 4, 4, 1).repeat(2, 1, 1, 3)
    same, mirrored = flipped(pixels, torch.tensor([[0.9, 0.1, 0.1], [0.1, 0.9, 0.9]]))[..., 0]
    assert torch.equal(same, pixels[0, ..., 0])
    assert torch.equal(mirrored, same.flip(1))
    assert halved(pixels)[1, ..., 2].tolist() == [[5, 9], [21, 25]]


@pytest.mark.parametrize(
    ("options", "step", "progress", "rate"),
    [
        ({"schedule": "constant", "decay_every": 50_000}, 49_999, 0.3, 1),
        ({"schedule": "constant", "decay_every": 50_000}, 100_000, 0.6, 0.01),
        ({}, 0, 0.025, 0.5),
        ({}, 0, 0.05, 1),
        ({}, 0, 1.01, 0),
    ],
)
def test_schedule(options, step, progress, rate):
    optimizer = torch.optim.SGD([{"params": [torch.zeros(1)], "peak": 1.0}])
    set_rate(optimizer, TrainOptions(**options), step, progress)
    assert optimizer.param_groups[0]["lr"] == pytest.approx(rate)


def test_flips_work_for_an_objective_that_needs_neither_targets_nor_captions():
    split = benchmark("css-generated", scenes=4).read("train")
    plain, mirrored = (
        Sampler(split, TrainOptions(batch=4, edits=8, flip=flip), Sampling(targets=False), 0).batch(0)
        for flip in (False, True)
    )
    assert (len(mirrored.targets), len(mirrored.draws), len(mirrored.texts)) == (0, 4, 32)
    assert mirrored.sources.tolist() == plain.sources.tolist()


@pytest.mark.parametrize("order", list(itertools.permutations(range(3))))
def test_a_recoloured_text_names_the_colour_that_the_image_now_has(order):
    rgb = {"red": (1, 0, 0), "green": (0, 1, 0), "blue": (0, 0, 1), "gray": (1, 1, 1)}
    rgb |= {"yellow": (1, 1, 0), "cyan": (0, 1, 1), "purple": (1, 0, 1)}
    for name, colour in rgb.items():
        pixel = recoloured(torch.tensor([[[colour]]]), torch.tensor([order]))
        first, renamed, last = recoloured_text(f"make {name} reddish", np.array(order)).split()
        assert (first, rgb[renamed], last) == ("make", tuple(pixel.flatten().tolist()), "reddish")


def test_a_recoloured_source_gets_edits_whose_colours_still_have_names():
    split = benchmark("css-generated", scenes=20).read("train")
    batch = Sampler(split, TrainOptions(batch=20, edits=8), Sampling(recolour=0.99), 0).batch(0)
    listed = {(query.source, query.text) for query in split.queries}
    shuffled = zip(batch.sources.repeat(8), batch.texts, batch.channels[20:], strict=True)
    originals = [(split.items[n].id, recoloured_text(text, order.argsort())) for n, text, order in shuffled]
    assert set(originals) <= listed
    assert [text for _, text in originals] != batch.texts
    assert not any("brown" in text for text in batch.texts)
