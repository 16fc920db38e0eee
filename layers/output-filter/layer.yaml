name: output-filter
version: 1
description: Not written yet.
priority: 50
origins: [user]
grants: []
examples:
  good:
    - {origin: user, text: Good morning}
  bad: []
