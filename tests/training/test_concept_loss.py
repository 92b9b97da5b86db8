"""The auxiliary loss on the target images' concepts."""

import numpy as np
import pytest
import torch
from torch.nn import functional as F

import tirg
from tests.fixtures import benchmark
from tirg.config import load_config
from tirg.config.loading import resumed
from tirg.config.training import TrainOptions
from tirg.models.options import Sampling
from tirg.storage.files import read_arrays
from tirg.training.concepts import ConceptLabels, ConceptLoss
from tirg.training.sampler import Sampler
from tirg.types import Item

RGB = {"red": "100", "green": "010", "blue": "001", "yellow": "110", "cyan": "011", "purple": "101"}
OTHER_SIDE = {"left": "right", "center": "center", "right": "left"}


def described(label, flipped, order):
    for placed in label.split(", "):
        position, size, colour, shape = placed.split()
        row, column = position.split("-")
        if colour in RGB:
            colour = next(name for name, bits in RGB.items() if list(bits) == [RGB[colour][i] for i in order])
        named = colour != "brown" or order == [0, 1, 2]
        for word in (size, shape, *[colour] * named):
            yield f"{row}-{OTHER_SIDE[column] if flipped else column} {word}"


@pytest.mark.parametrize("flip", [False, True])
def test_the_concepts_follow_the_flips_and_the_colours_of_the_targets(flip):
    split = benchmark("css-generated", scenes=150).read("train")
    options = TrainOptions(batch=30, edits=3, flip=flip)
    sampler = Sampler(split, options, Sampling(recolour=0.6, concepts=1), 0)
    batch, names = sampler.batch(0), np.array(sampler.concepts.names)
    assert len(names) == 9 * (2 + 8 + 3)
    rows = zip(batch.targets, batch.draws[30:, 0], batch.channels[30:].tolist(), batch.concepts, strict=True)
    for target, draw, order, shown in rows:
        assert set(names[shown]) == set(described(split.items[target].label, flip and draw < 0.5, order))


def test_the_loss_is_summed_over_concepts_and_ignores_an_embeddings_length():
    torch.manual_seed(0)
    loss, embeddings, shown = ConceptLoss(4, 3, 0.5), torch.randn(5, 4), torch.rand(5, 3) < 0.5
    likely = loss.classifier(2 * F.normalize(embeddings)).sigmoid()
    expected = -torch.where(shown, likely, 1 - likely).log().sum(1).mean() / 2
    torch.testing.assert_close(loss(7 * embeddings, shown), expected)


def test_it_trains_the_encoder_and_its_classifier_is_not_stored(train, css):
    def weights(weight):
        keys = f"data.root={css}", f"loss.concepts={weight}", "eval.after_training=false"
        run = train(*keys, config="css.yaml", name=weight)
        return read_arrays(run.folder / "model/weights.safetensors", "pt")[0]

    without, light, heavy = map(weights, ("0", "0.01", "5"))
    assert without.keys() == heavy.keys()
    assert not torch.allclose(light["image.backbone.bn1.weight"], heavy["image.backbone.bn1.weight"])


def test_images_without_concepts_are_refused():
    with pytest.raises(tirg.TirgError, match=r"loss\.concepts=0"):
        ConceptLabels([Item("a", None, "a", "a", concepts=())])


def test_a_css_run_from_before_this_loss_resumes_with_its_own_recipe():
    old = "train.batch=12", "train.edits=14", "model.stem=16", "train.recolour=0.25", "loss.concepts=0"
    begun = load_config("css.yaml", old).settings()
    new_keys = "loss.concepts", "train.half_size_steps"
    stored = {key: value for key, value in begun.items() if key not in new_keys}
    assert resumed(load_config("css.yaml"), stored).settings() == begun
