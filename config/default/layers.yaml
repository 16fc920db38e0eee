# Every layer takes enabled, mode (enforce or shadow) and on_error (block, flag or allow).
layers:
  input-validator: {enabled: true}
  context-isolator: {enabled: true}
  tool-sandbox: {enabled: true}
  rate-limiter: {enabled: true}
  output-filter: {enabled: true}

