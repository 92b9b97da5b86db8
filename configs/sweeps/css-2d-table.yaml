# A table of Vo et al. 2019 under the published recipe. It needs the official images.
#   tirg sweep css-2d-table.yaml data.root=FOLDER
config: css-paper.yaml
overrides: data.source=2d
seeds: [0, 1, 2]
methods:
  image-only: model.composer=image-only
  text-only: model.composer=text-only
  concat: model.composer=concat
  show-and-tell: model.composer=show-and-tell
  parameter-hashing: model.composer=parameter-hashing
  relationship: model.composer=relationship
  mrn: model.composer=mrn
  film: model.composer=film
  tirg: model.composer=tirg-conv
published:
  tirg: {R@1: 46.6}
