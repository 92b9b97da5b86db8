# A run from no data: SigLIP's two towers, with the sum of their directions as the query.
#   tirg train --config zero-shot.yaml
#   tirg index checkpoints/zero-shot PHOTOS --out INDEX
# With data.name and data.root it is also evaluated.
data:
  name: none
  image_size: 224
  resize: stretch  # As SigLIP was trained.
model:
  backbone: google/siglip-base-patch16-224
  text_encoder: google/siglip-base-patch16-224
  frozen: true
  heads: false
  composer: sum
  mix: [1, 3]  # Images resemble each other far more than any text, so the text needs the greater weight.
train:
  steps: 0
