# Our recipe: a small network from scratch. With data.name=css-generated it needs no download.
data:
  name: css
  root: datasets/css
  source: 3d  # 2d for 2D→3D.
  image_size: 48
  resize: stretch
model:
  backbone: resnet18d
  weights: random
  stem: 24
  widths: [24, 48, 64, 64]
  depths: [1, 1, 1, 1]
  stride: 16
  grid: 3  # The embedding keeps the scene's 3×3 layout.
  heads: false  # Without a linear head, changing one object changes only one part of the embedding.
  text_dim: 64
  dropout: 0
  composer: tirg-conv
  mix: [2, 0.2]  # At initialisation, a query is close to its source image's embedding.
loss:
  candidates: images
  k: all
  concepts: 0.5  # Embeddings also predict the size, colour and shape at each position.
train:
  minutes: 15
  batch: 28
  edits: 5  # Edits of one scene are each other's hardest negatives.
  popularity: 1
  flip: true
  recolour: 0.6  # Swaps colours, which otherwise predict the shape in the training split.
  lr: 2.0e-3
  backbone_lr: 2
  embedding_lr: 25
  weight_decay: 0.1
  validate_every: 600
