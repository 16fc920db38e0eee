optimize: {}

