import pytest
import torch
from torch.nn import functional as F

from tirg.config.registry import COMPOSERS
from tirg.models.composers import Composed


def build(name, **options):
    torch.manual_seed(0)
    composer = COMPOSERS.load(name)(6, COMPOSERS.options(name)(dim=6, text_dim=4, **options)).eval()
    image = torch.randn(5, 6, 3, 2) if composer.takes_map else torch.randn(5, 6)
    return composer, image, torch.randn(5, 3, 4) if composer.takes_words else torch.randn(5, 4)


@pytest.mark.parametrize("name", COMPOSERS)
def test_contract(name):
    composer, image, text = build(name)
    query = composer(image, text)
    assert query.shape in (image.shape, (5, composer.query_width))
    assert composer.query_width == 6 or not composer.has_vectors
    torch.testing.assert_close(composer(image[:1], text[:1]), query[:1])
    assert torch.equal(composer(image + 1, text), query) == (name == "text-only")
    assert torch.equal(composer(image, text + 1), query) == (name == "image-only")
    if weights := list(composer.train().parameters()):
        query = composer(image, text)
        own_loss = composer.auxiliary_loss(Composed(image, text, query, None, None)) or 0
        ((query * torch.randn_like(query)).sum() + own_loss).backward()
        assert all(weight.grad is not None and weight.grad.isfinite().all() for weight in weights)


def test_show_and_tell_stops_at_the_end_of_a_text():
    composer, image, words = build("show-and-tell")
    padded = torch.cat([words, torch.zeros(5, 2, 4)], 1)
    torch.testing.assert_close(composer(image, padded), composer(image, words))


def test_parameter_hashing_applies_the_hashed_matrix():
    composer, image, text = build("parameter-hashing")
    matrices = composer.candidates(text)[:, composer.picks].view(5, *composer.signs.shape) * composer.signs
    expected = composer.after((matrices @ composer.before(image)[..., None])[..., 0])
    torch.testing.assert_close(composer(image, text), expected)


@pytest.mark.parametrize("form", ["", "-conv"])
def test_tirg_is_its_gate_plus_ten_times_its_residual(form):
    tirg, image, text = build(f"tirg{form}")
    spread = text[:, :, None, None].repeat(1, 1, 3, 2) if form else text
    joined = torch.cat([image, spread], 1)
    gate, residual = torch.sigmoid(tirg.gate(joined)) * image, 10 * tirg.residual(joined)
    torch.testing.assert_close(tirg(image, text), gate + residual)
    torch.testing.assert_close(build(f"gate-only{form}")[0](image, text), gate)
    torch.testing.assert_close(build(f"residual-only{form}")[0](image, text), residual)


@pytest.mark.parametrize("name", COMPOSERS)
def test_a_score_follows_both_lengths_and_gives_an_image_its_cosines(name):
    composer = build(name)[0]
    score, queries, images = composer.score_images, torch.rand(3, composer.query_width), torch.randn(7, 6)
    torch.testing.assert_close(score(2 * queries, 3 * images), 6 * score(queries, images))
    torch.testing.assert_close(score(F.pad(images, (0, composer.query_width - 6)), images), images @ images.T)


@pytest.mark.parametrize("terms", ["both", "explicit", "implicit"])
def test_artemis_scores_each_pair_as_its_paper_does(terms):
    artemis, images, texts = build("artemis", terms=terms)
    gallery, expected = F.normalize(torch.randn(7, 6)), torch.zeros(5, 7)
    for row, (image, text) in enumerate(
        zip(images[:, None], F.normalize(artemis.norm(5 * texts))[:, None], strict=True)
    ):
        for column, target in enumerate(gallery[:, None]):
            if terms != "implicit":
                weights = artemis.explicit(text)
                expected[row, column] += F.cosine_similarity(artemis.project(text), weights * target)[0]
            if terms != "explicit":
                weights = artemis.implicit(text)
                expected[row, column] += F.cosine_similarity(weights * image, weights * target)[0]
    scores = artemis.score_images(F.normalize(artemis(images, 5 * texts)), gallery)
    torch.testing.assert_close(scores, expected)


@pytest.mark.parametrize("direction", [1, -1])
def test_compose_ae_rotates_the_image_by_the_text(direction):
    composer, image, text = build("compose-ae")
    rows = []
    for rotation in (composer.conv_rotation, composer.mlp_rotation):
        modulus, angle = rotation.modulus(image), rotation.angle(text)
        rotated = modulus * torch.exp(direction * 1j * angle)
        rows.append([image, modulus, angle, rotated.real, rotated.imag])
    expected = composer.conv(torch.stack(rows[0], 1)) + 10 * composer.mlp(torch.cat(rows[1][3:], 1))
    torch.testing.assert_close(composer(image, text, direction), expected)


def test_compose_ae_weights_its_losses_as_its_authors_do():
    composer, image, text = build("compose-ae")
    query, target = composer(image, text), torch.randn_like(image)
    errors = composer.image_decoder(query) - image, composer.text_decoder(query) - text
    reconstruction = 0.1 * sum(error.square().mean() for error in errors)
    symmetry = 0.01 * torch.dist(composer(target, text, -1), image)
    batch = Composed(image, text, query, target, torch.dist)
    torch.testing.assert_close(composer.auxiliary_loss(batch), reconstruction + symmetry)
    torch.testing.assert_close(composer.auxiliary_loss(batch._replace(target=None)), reconstruction)


def test_artemis_attention_does_not_collapse_on_wide_features():
    torch.manual_seed(0)
    width, texts = 768, torch.randn(16, 768)
    changes, composer = (
        torch.randn(16, width),
        COMPOSERS.load("artemis")(width, COMPOSERS.options("artemis")(text_dim=768)),
    )
    optimizer = torch.optim.AdamW(composer.parameters(), 0.004, betas=(0.8, 0.99))
    for _ in range(25):
        sources, asked = torch.randn(32, width) + 3, torch.randint(16, (32,))
        queries = F.normalize(composer(sources, texts[asked]))
        scores = 16 * composer.score_images(queries, F.normalize(sources + changes[asked]))
        optimizer.zero_grad()
        F.cross_entropy(scores, torch.arange(32)).backward()
        optimizer.step()
    assert (scores.argmax(1) == torch.arange(32)).float().mean() > 0.9
