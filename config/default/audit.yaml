audit: {}

