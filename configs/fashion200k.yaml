# Our recipe. docs/performance.md gives the reason for each part of it.
data:
  name: fashion200k
  root: datasets/fashion200k
  image_size: 224
model:
  composer: tirg
  dim: 256
  text_dim: 96
  dropout: 0
  mix: [2, 3]
loss:
  candidates: captions  # Captions are the classes of the softmax, so no target image is encoded.
  k: all
  query_softness: 2.5  # The temperature of the query logits.
train:
  steps: 60000
  batch: 32
  edits: 4
  popularity: 0.5
  flip: true
  lr: 4.0e-3
  backbone_lr: 0.12
  embedding_lr: 7
  frozen_steps: 400
  half_size_steps: 2000  # Images of 192 px or more begin at half size.
  head_updates: 3000  # A shorter run ends by refitting the heads and the composer on stored features.
