# For tests/deployment, the programs of the Compose stack's images and the packaging tools; for tests/faults, strace.
missing=$(for package in dpkg-dev nginx-light redis-server strace systemd; do dpkg -s $package >/dev/null 2>&1 || echo $package; done)
[ -z "$missing" ] || { apt-get update -qq && apt-get install -qq --yes --no-install-recommends $missing; }
