"""The model that ranks: an image encoder, a text encoder and a composer."""

from collections.abc import Sequence

from torch import Tensor, nn

from tirg.config import ModelConfig
from tirg.models.composers import Composer
from tirg.models.image_encoder import ImageEncoder
from tirg.models.text_encoder import TextEncoder
from tirg.models.vocabulary import Vocabulary
from tirg.registry import COMPOSERS


class Network(nn.Module):
    def __init__(self, config: ModelConfig, vocabulary: Vocabulary, weights: str) -> None:
        """`weights` is where the backbone starts, as in `model.weights`."""
        super().__init__()
        self.image = ImageEncoder(config, weights)
        self.text = TextEncoder(vocabulary, config.text_dim, config.dropout)
        kind = COMPOSERS.load(config.composer)
        self.composer: Composer = kind(self.image.channels if kind.takes_map else config.dim, config)

    def compose(self, maps: Tensor, vectors: Tensor, sources: Tensor, texts: Sequence[str]) -> Tensor:
        """Query embeddings, (texts, dim), from encoded images and each text's row among them."""
        text = self.text(texts)
        if self.composer.takes_map:
            return self.image.embed(self.composer(maps.index_select(0, sources), text))
        return self.composer(vectors.index_select(0, sources), text)
