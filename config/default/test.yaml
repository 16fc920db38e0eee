test: {}

