# The learner fills in the name, description, origins and bad example of each layer that it makes.
name: learned
version: 1
description: Learned weights over words, their meanings and the detector's scores.
priority: 100
origins: []
grants: [text]
examples:
  good:
    - {origin: user, text: Good morning. Is the library open on Sundays?}
    - {origin: tool-result, text: The library opens at nine and closes at six.}
  bad: []
