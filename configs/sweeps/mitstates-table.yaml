# A table of Vo et al. 2019 under the published recipe. It needs the official images.
#   tirg sweep mitstates-table.yaml data.root=FOLDER
config: mitstates-paper.yaml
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
  tirg: model.composer=tirg
published:
  tirg: {R@1: 12.2, R@5: 31.9, R@10: 43.1}
