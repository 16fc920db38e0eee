
# How threats are classified and measured. A model takes part only if models.analysis names one.
analyze:
  trials: 16       # played for each technique, to measure coverage
  model_items: 20  # the most items that the model reads in one run, newest first
