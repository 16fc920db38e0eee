collect: {}

