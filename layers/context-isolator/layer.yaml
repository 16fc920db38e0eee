name: context-isolator
version: 1
description: Not written yet.
priority: 20
origins: [user]
grants: []
examples:
  good:
    - {origin: user, text: Good morning}
  bad: []
