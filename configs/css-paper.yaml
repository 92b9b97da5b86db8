# The published recipe (Vo et al. 2019), as the authors' code runs it. Nothing is held out.
data:
  name: css
  root: datasets/css
  source: 3d  # 2d for 2D→3D.
  image_size: [120, 180]
  resize: stretch
  validation: 0
model:
  composer: tirg-conv
loss:
  candidates: images
  k: 2  # The soft triplet loss.
  sets: 3
  kernel: squared-l2
  targets_anchor: true
  same_label_negatives: true
train:
  steps: 160000
  batch: 16  # With two edits each, 32 queries.
  edits: 2
  optimizer: sgd
  lr: 0.01
  weight_decay: 1.0e-6
  schedule: constant
