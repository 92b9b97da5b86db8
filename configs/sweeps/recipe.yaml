# What each ingredient of our recipe is worth: the recipe, and then without each in turn.
#   tirg sweep recipe.yaml data.root=FOLDER
config: fashion200k.yaml
overrides: train.steps=170
methods:
  the recipe: []
  image candidates: [loss.candidates=images, train.batch=16, train.edits=1]  # As many images in a step.
  one edit an image: train.edits=1
  sharp query logits: loss.query_softness=1
  no rehearsals: train.rehearsed_steps=0
  no levelling: loss.levelling=0
  first stage learns: train.frozen_steps=0
