analyze: {}

