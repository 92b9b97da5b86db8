# An ablation of our recipe at an equal time: the full recipe, and then each ingredient removed in turn.
#   tirg sweep recipe.yaml data.root=FOLDER
config: fashion200k.yaml
overrides: train.minutes=0.3
seeds: [0, 1, 2]
methods:
  full recipe: []
  image candidates: [loss.candidates=images, train.batch=16, train.edits=1]  # Equal images per step.
  one edit per image: train.edits=1
  temperature 1: loss.query_softness=1
  no refitting: train.head_updates=0
  replay in its place: [train.head_updates=0, train.rehearsed_steps=600]
  no frozen first stage: train.frozen_steps=0
