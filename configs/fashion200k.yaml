data:
  name: fashion200k
  root: datasets/fashion200k
  image_size: 224
model:
  text_dim: 256
loss:
  candidates: captions
train:
  steps: 30000
  batch: 64
  edits: 4
  popularity: 0.5
  flip: true
  lr: 2.0e-3
  backbone_lr: 0.3
