# min-Hash, sim-min-Hash and PsmH compared on a folder for each object.
#   tirg train --config duplicates.yaml data.root=PHOTOS
# `tirg duplicates` takes its settings from here too.
retriever: min-hash
data:
  name: folders
  root: datasets/buildings
  task: pairs
  image_size: 400
  resize: within
hashing:
  method: psmh
  sketches: 1000
