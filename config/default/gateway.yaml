# The proxy of `redan serve` and `redan daemon`. It picks up changes to this file by itself.
gateway:
  # Any address but loopback needs a token. A change takes a restart.
  listen: 127.0.0.1:7878
  # Clients send it as `x-redan-token`. REDAN_TOKEN, if set, takes its place.
  token: null
  # One origin for every format, such as http://127.0.0.1:11434. The request's path is appended.
  upstream: null
  # Where each format goes when `upstream` is null.
  openai: https://api.openai.com
  anthropic: https://api.anthropic.com
  # Further paths to pass on unguarded, such as /v1/images/generations or /v1/audio/*.
  unguarded: []
  max_body_mb: 64
  # How long a client may take to send its headers or its body, or leave a reply unread.
  client_timeout: 60s
  # How long the upstream may stay silent.
  upstream_timeout: 10m
  # An MCP tool whose definition has changed is withheld until you allow it (block), or only recorded (flag).
  changed_tool: block
  # The least recent incidents go first.
  keep_incidents: 10000
  keep_incidents_for: 30d

