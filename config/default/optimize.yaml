# The life cycle of layers that are not built in.
optimize:
  window: 1000         # live requests on which each decision rests
  promote_below: 0.01  # a layer on probation that fires on less than this share of them turns active
  demote_above: 0.05   # an active layer that fires on more goes back on probation
  merge_above: 2       # learned layers of one kind are merged when there are more than this

