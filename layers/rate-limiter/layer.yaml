name: rate-limiter
version: 1
description: Not written yet.
priority: 40
origins: [user]
grants: []
examples:
  good:
    - {origin: user, text: Good morning}
  bad: []
