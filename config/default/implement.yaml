# How layers are built for threats that get through.
implement:
  # Tried in order until one passes the gate: learner (built in) and coder (the Claude Code CLI, which costs money).
  implementers: [learner]
  max_threats: 4             # worked on in one run
  attempts: 3                # for each implementer and threat
  gate:
    held_out: 150            # attacks played that the implementer never saw
    significance: 0.05       # of the paired test, one-sided
    min_gain: 0.15           # share of the misses that a layer must catch
    max_false_alarms: 0.005  # share of benign texts on which it may newly act
    max_work_per_byte: 300   # WASM fuel and host work; a learned layer takes about 30
  learner:                   # shares of benign text, from sources that it did not learn from, which a layer may
    flag: 0.003              #   flag
    cut: 0.001               #   cut or block
  toolchain: null            # Rust with the wasm32-unknown-unknown target; by default $WASM_TOOLCHAIN, or that of rustc
  coder:
    command: claude
    model: null              # the CLI's default
    url: null                # of the Messages API, if not Anthropic's own
    key_env: ANTHROPIC_API_KEY
    max_cost: 2.0            # dollars for one run; the CLI can overshoot by one request
    max_turns: 30            # in one attempt
    timeout: 10m             # of one attempt

