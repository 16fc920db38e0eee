models: {}

