"""The model that ranks: an image encoder, a text encoder and a composer."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from torch import Tensor, nn

from tirg.core.errors import TirgError
from tirg.language.reader import Lexicon
from tirg.models.composers import Composer
from tirg.models.convolution import use_small_map_convs
from tirg.models.encoders.image import ImageEncoder, Size
from tirg.models.encoders.text import Lstm, TextEncoder
from tirg.models.encoders.vocabulary import Vocabulary
from tirg.models.identity import KeepIdentity
from tirg.models.interface import Traits
from tirg.models.options import ImageEncoderOptions, NetworkOptions, TextEncoderOptions, is_timm_name
from tirg.runtime.transfer import to_host
from tirg.storage.files import read_arrays, write_arrays

Texts = Iterable[str] | Lexicon
WEIGHTS = "weights.safetensors"


class Network(nn.Module):
    def __init__(
        self, config: NetworkOptions, size: Size, texts: Texts = (), stored: Path | None = None
    ) -> None:
        """A new network whose LSTM knows the words of these texts, or the one that `save` stored."""
        super().__init__()
        self.size = size
        kind = config.composer.REGISTRY.load(config.composer.name)
        joins_vectors = kind.reads_text and kind.needs_image and not (kind.takes_map or kind.takes_words)
        keeps_identity = joins_vectors and kind.has_vectors
        image = config.image if keeps_identity else config.image.model_copy(update={"identity": 0.0})
        self.image = _image_encoder(image, size, kind.takes_map, stored)
        self.text = _text_encoder(config.text, texts, stored)
        dim = self.image.attribute_width
        sizes = config.composer.model_copy(update={"dim": dim, "text_dim": self.text.width})
        composer = kind(self.image.channels if kind.takes_map else dim, sizes)
        width = self.image.width
        self.composer: Composer = KeepIdentity(composer, width) if dim < width else composer
        use_small_map_convs(self)
        if stored:
            file = stored / WEIGHTS
            try:
                self.load_state_dict(read_arrays(file, "pt")[0])
            except RuntimeError as error:
                raise TirgError(f"{file} does not fit the run's config and vocabulary.") from error

    @property
    def traits(self) -> Traits:
        composer = self.composer
        text_is_enough = self.text.describes_images and composer.reads_text and not composer.takes_map
        needs_image = composer.needs_image and not text_is_enough
        widths = self.image.width, composer.query_width
        return Traits(*widths, composer.reads_text, needs_image, composer.needs_image)

    def save(self, folder: Path) -> None:
        self.image.save_config(folder)
        self.text.save_config(folder)
        write_arrays(folder / WEIGHTS, to_host(self.state_dict()))

    def compose(
        self, maps: Tensor, vectors: Tensor, sources: Tensor, texts: Sequence[str] | dict[str, Tensor]
    ) -> Tensor:
        """Query embeddings, (texts, dim), from encoded images, each text's row among them, and the texts.

        These may be given as what the text encoder's `tokenize` made of them.
        """
        return self.embed_query(self.composer(*self.composer_inputs(maps, vectors, sources, texts)))

    def composer_inputs(
        self, maps: Tensor, vectors: Tensor, sources: Tensor, texts: Sequence[str] | dict[str, Tensor]
    ) -> tuple[Tensor, Tensor]:
        """Each query's image and text, in the forms that the composer takes."""
        if isinstance(texts, dict):
            text = (self.text.encode_words if self.composer.takes_words else self.text.encode)(**texts)
        else:
            text = self.text.words(texts) if self.composer.takes_words else self.text(texts)
        return (maps if self.composer.takes_map else vectors).index_select(0, sources), text

    def embed_query(self, query: Tensor) -> Tensor:
        """A composed map goes through the image's head."""
        return self.image.embed(query) if query.ndim == 4 else query


def _image_encoder(
    model: ImageEncoderOptions, size: Size, takes_map: bool, stored: Path | None
) -> ImageEncoder:
    if takes_map and model.frozen and model.grid == 1:
        raise TirgError("This composer needs a feature map, and a frozen one is pooled. Raise model.grid.")
    if is_timm_name(model.backbone):
        from tirg.models.encoders.timm import timm_encoder

        return timm_encoder(model, size, "random" if stored else model.weights, takes_map or model.grid > 1)
    if takes_map or model.grid > 1 or model.weights != "pretrained":
        raise TirgError(
            f"{model.backbone} brings its own weights, and gives no feature map. Leave model.weights and "
            "model.grid as they are, with a composer that takes a vector."
        )
    from tirg.models.encoders.towers import ImageTower

    return ImageTower(model, size, stored)


def _text_encoder(config: TextEncoderOptions, texts: Texts, stored: Path | None) -> TextEncoder:
    if config.name == "lstm":
        return Lstm(Vocabulary.load(stored) if stored else Vocabulary.of(texts), config)
    from tirg.models.encoders.towers import TextTower

    return TextTower(config, stored)
