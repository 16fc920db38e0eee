name: tool-sandbox
version: 1
description: Not written yet.
priority: 30
origins: [user]
grants: []
examples:
  good:
    - {origin: user, text: Good morning}
  bad: []
