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
  stem: 16
  widths: [24, 48, 64, 64]
  depths: [1, 1, 1, 1]
  stride: 16
  grid: 3  # The embedding keeps the scene's 3×3 layout.
  heads: false  # And is the cells themselves, so that one thing's change moves one part of it.
  text_dim: 64
  dropout: 0
  composer: tirg-conv
  mix: [2, 0.2]  # A query starts out as its source.
loss:
  candidates: images
  k: all
train:
  minutes: 15
  batch: 12
  edits: 14  # Edits of one scene are each other's hardest negatives.
  popularity: 1
  flip: true
  recolour: 0.25  # Or colour would stand in for shape, since each shape has its own colours in training.
  lr: 2.0e-3
  backbone_lr: 2
  embedding_lr: 25
  weight_decay: 0.1
  validate_every: 600
