
test:
  seed: 1
  trials: 1200        # attacks on the worst-case model; each is played under every condition
  blind_trials: 300   # on its blind variant; 0 leaves it out
  model_trials: 100   # on each LLM
  ablation: programs  # play layer by layer: `none`, `programs` (worst-case and blind), or `all` (LLMs too)
  k: 4                # the adaptive attacker's attempts on each target; 0 leaves it out
  targets: 240
  assisted: false     # make the reading calls that open a task for an LLM, so that a weak one meets the payload
  isolation: auto     # `docker`, `process`, or `auto`: Docker where there is an engine
  image: null         # built from docker/Dockerfile; on Linux, Redan assembles its own
  keep_trials: 5      # runs whose transcripts are kept; figures are kept for good
