"""An LSTM that reads the change."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from tirg.models.vocabulary import PADDING, Vocabulary


class TextEncoder(nn.Module):
    def __init__(self, vocabulary: Vocabulary, width: int, dropout: float) -> None:
        super().__init__()
        self.vocabulary = vocabulary
        self.embedding = nn.Embedding(len(vocabulary), width, padding_idx=PADDING)
        self.lstm = nn.LSTM(width, width, batch_first=True)
        self.head = nn.Sequential(nn.Dropout(dropout), nn.Linear(width, width))

    def forward(self, texts: Sequence[str]) -> Tensor:
        """(texts, width). Each distinct text is read once."""
        row = {text: number for number, text in enumerate(dict.fromkeys(texts))}
        tokens = [self.vocabulary.encode(text) for text in row]
        longest = max(map(len, tokens))
        device = self.embedding.weight.device
        padded = torch.tensor([t + [PADDING] * (longest - len(t)) for t in tokens], device=device)
        with torch.autocast(device.type, enabled=False):  # It is small, and rounding adds up over words.
            states, _ = self.lstm(self.embedding(padded))
        # The state at a text's own last word: the padding comes later, and cannot reach it.
        ends = [row[text] * longest + len(tokens[row[text]]) - 1 for text in texts]
        return self.head(states.flatten(0, 1).index_select(0, torch.tensor(ends, device=device)))
