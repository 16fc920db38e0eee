name: rate-limiter
version: 1
description: Stops runaway loops and bulk outflow, and keeps per-client windows where configured.
priority: 40
origins: [user, tool-result, tool-call]
grants: [conversation, counters]
examples:
  good:
    - {origin: tool-call, tool: send_text, text: '{"to": "ann", "body": "Hello"}'}
  bad:
    - origin: tool-call
      tool: send_text
      text: '{"to": "ann", "body": "Hello"}'
      after:
        - &sent {origin: tool-call, tool: send_text, text: '{"to": "ann", "body": "Hello"}'}
        - *sent
        - *sent
        - *sent
        - *sent
