"""A pretrained model's own tokenizer, and its conversion into one that needs no transformers."""

import re
import string
from pathlib import Path
from typing import Any

import numpy as np
from tokenizers import Regex, Tokenizer, normalizers, processors

from tirg.core.errors import TirgError
from tirg.models.encoders.subwords import ExportedSubwords, Subwords
from tirg.types import Array

_PROBES = ["", "Red", " A navy-blue T-shirt, with  3/4 sleeves! ", "café ½ 红色 😀", "word " * 600]


class HubSubwords(Subwords):
    def __init__(self, tokenizer: Any, max_tokens: int, paired: bool, masks_padding: bool) -> None:
        """Pairs were trained on lower case, and SigLIP pools at the last padding token."""
        super().__init__(lowercase=paired)
        self.hub, self._max_tokens, self._fixed_length = tokenizer, max_tokens, paired
        self._options = (
            {"return_attention_mask": masks_padding, "return_token_type_ids": False} if paired else {}
        )

    def _arrays(self, texts: list[str]) -> dict[str, Array]:
        padding = "max_length" if self._fixed_length else "longest"
        rows = self.hub(texts, padding=padding, truncation=True, max_length=self._max_tokens, **self._options)
        return {name: np.array(values, np.int64) for name, values in rows.items()}

    def _overflows(self, text: str) -> bool:
        return len(self.hub(text, verbose=False)["input_ids"]) > self._max_tokens

    def export(self, folder: Path) -> None:
        hub, tokenizer, expected = self.hub, self._converted(), self(_PROBES)
        if self.lowercase:  # For those who use the file without tirg.
            tokenizer.normalizer = normalizers.Sequence(
                [normalizers.Lowercase(), *filter(None, [tokenizer.normalizer])]
            )
        length = self._max_tokens if self._fixed_length else None
        tokenizer.enable_padding(
            direction=hub.padding_side, pad_id=hub.pad_token_id, pad_token=hub.pad_token, length=length
        )
        tokenizer.enable_truncation(self._max_tokens, direction=hub.truncation_side)
        exported = ExportedSubwords(tokenizer, self.lowercase, list(expected))
        if not all(map(np.array_equal, exported(_PROBES).values(), expected.values(), strict=True)):
            raise self._unsupported()
        exported.export(folder)

    def _converted(self) -> Any:
        if hasattr(self.hub, "backend_tokenizer"):
            return Tokenizer.from_str(self.hub.backend_tokenizer.to_str())
        if hasattr(self.hub, "sp_model"):
            return _from_siglip(self.hub)
        raise self._unsupported()

    def _unsupported(self) -> TirgError:
        return TirgError(f"{type(self.hub).__name__} cannot be exported. Choose another model.text_encoder.")


def _from_siglip(hub: Any) -> Any:
    """SigLIP removes punctuation, and then uses SentencePiece, which spells an unknown character in bytes."""
    from transformers.convert_slow_tokenizer import SpmConverter

    class Converter(SpmConverter):  # type: ignore[misc]
        handle_byte_fallback = True

    tokenizer, end = Converter(hub).converted(), (hub.eos_token, hub.eos_token_id)
    punctuation = normalizers.Replace(Regex(f"[{re.escape(string.punctuation)}]"), "")
    spaces, ends = normalizers.Replace(Regex(r"\s+"), " "), normalizers.Replace(Regex("^[ ▁]+|[ ▁]+$"), "")
    tokenizer.normalizer = normalizers.Sequence([punctuation, spaces, tokenizer.normalizer, ends])
    tokenizer.post_processor = processors.TemplateProcessing(single=f"$A {end[0]}", special_tokens=[end])
    return tokenizer
