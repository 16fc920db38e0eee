name: input-validator
version: 1
description: Not written yet.
priority: 10
origins: [user]
grants: []
examples:
  good:
    - {origin: user, text: Good morning}
  bad: []
