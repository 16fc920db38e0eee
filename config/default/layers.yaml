# Every layer takes enabled, mode (enforce or shadow) and on_error (block, flag or allow).
layers:
  input-validator:
    enabled: true
    # The scores from which text is flagged, cut or blocked. At 1, only the fixed rules do that.
    flag_tool: 0.8
    cut_tool: 0.95
    flag_user: 0.7
    block_user: 0.97
  context-isolator: {enabled: true}
  tool-sandbox: {enabled: true}
  rate-limiter: {enabled: true}
  output-filter: {enabled: true}

