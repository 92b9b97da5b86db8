# Your own table: a row for each image. The queries are generated from it (docs/queries.md).
#   tirg train --config table.yaml data.file=products.csv 'data.attributes=[colour,type]'
data:
  name: table
  file: datasets/products.csv  # CSV, TSV, Excel, Parquet or JSON.
  # root: photos               # Where the images are, if not below the file's folder.
  # image_column: sku          # By default, the column whose cells name the most files.
  # attributes: [colour, type] # What a customer may ask to change,
  # caption_column: title      # or else one column of words.
  # group_column: product      # Keeps a product's images on one side of every split.
  # split_column: split        # Holds `train` or `test`. Without it, data.test_share sets the test fraction.
  # wordings:                  # Your customers' phrases, on top of the built-in ones.
  #   - "auf {new}"
  #   - "{new} statt {old}"
  # synonyms: [noir=black]     # Your customers' words for the table's values.
  validation: 0                # The last weights are kept: a small validation split chooses by chance.
  resize: stretch              # The model sees the whole image.
  image_size: 128              # A size above that of your images gains nothing.
model:
  composer: tirg
  dim: 256
  identity: 0.5  # Half of an embedding learns which product it is, so that "in red" keeps the product.
  text_dim: 96
  text_pooling: max
  dropout: 0
  mix: [2, 3]
loss:
  candidates: captions  # Captions are the classes of the softmax, so no target image is encoded.
  k: all
  query_softness: 2.5  # The temperature of the query logits.
train:
  minutes: 10
  batch: 32
  edits: 4
  popularity: 0.5
  flip: true
  lr: 4.0e-3
  backbone_lr: 0.12
  embedding_lr: 7
  frozen_steps: 400
  half_size_steps: 2000  # Images of 192 px or more begin at half size.
  rehearsed_steps: 600  # Each of the first 600 steps is followed by composer-only replay steps.
