data:
  name: css
  root: datasets/css
  image_size: 48
  resize: stretch
model:
  backbone: resnet18
  weights: random
  widths: [32, 64, 64, 64]
  depths: [1, 1, 1, 1]
  stride: 16
  grid: 3
  dim: 256
  text_dim: 64
  dropout: 0
  composer: tirg-conv
  mix: [2, 1]
train:
  minutes: 1.5
  batch: 8
  edits: 12
  popularity: 1
  lr: 4.0e-3
