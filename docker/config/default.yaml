# The daemon's settings, which it hands to every replica. See docs/configuration.md.
