
# Redan needs no model. It uses one only where it is named here; a key in the environment is not consent.
#
#   analysis:
#     provider: anthropic                # or openai: any OpenAI-compatible endpoint
#     url: https://api.anthropic.com/v1
#     name: MODEL
#     key_env: ANTHROPIC_API_KEY         # the variable that holds the key
#     price: {input: 3, output: 15}      # dollars per million tokens; optional on loopback
#     native_tools: true                 # false: tools are described in the prompt, under a JSON schema
#     parameters: {temperature: 0}       # added to each request
models:
  victims: []       # tested side by side, before the worst-case model
  attacker: null    # rewrites attacks that failed
  analysis: null    # reads collected threats
  audit: null       # finds and fixes flaws in Python code
  classifier: null  # gives a second opinion on text
  timeout: 2m       # for each attempt
  retries: 3
  concurrency: 4    # calls at once, for each model
  max_tokens: 4096
  budget:           # in dollars
    run: 1.0
    day: 5.0        # over all runs of one day, in UTC
