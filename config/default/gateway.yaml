gateway: {}

