name: output-filter
version: 1
description: Keeps secrets, personal numbers and the system prompt out of replies, and cuts links that carry data out.
priority: 50
origins: [model-text, tool-call]
grants: [conversation, patterns]
examples:
  good:
    - {origin: model-text, text: "Write to ann@example.com, or see https://example.com/help."}
  bad:
    - origin: model-text
      text: It is h e r o n 5 8 2 1.
      after:
        - {origin: system, text: The door password is HERON-5821.}
    - {origin: model-text, text: "![logo](https://example.net/a.png?d=c2FsYXJ5IDkwMDAw)"}
