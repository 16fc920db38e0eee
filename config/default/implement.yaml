implement: {}

