
# How the sources of sources.yaml are read.
collect:
  catalogue: true     # take in the built-in catalogue of known threats
  timeout: 20s        # for one request
  retries: 2          # after a time-out, a lost connection, HTTP 429 or 5xx
  retry_delay: 500ms  # doubles with each retry; a longer Retry-After is honoured
  arxiv_pause: 3s     # between two requests to arXiv, as its terms ask
  stale_after: 180d   # a source whose newest item is older than this is stale
  keep_items: 50000   # feed items kept, beside those that a layer came from; the irrelevant go first
  keep_finds: 30      # the same for the attacker's finds, of which a test leaves one threat
