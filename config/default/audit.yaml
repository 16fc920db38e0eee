audit:
  # What the daemon audits on the `scheduler.audit` schedule. It never changes them.
  # Relative paths, here and below, start at this file's folder.
  paths: []
  # Files of further sources, sinks and sanitisers.
  rules: []
  # The audited code's tests run in this image, with no network. See docker/audit.Dockerfile.
  image: redan-audit
  # Folders that those tests can read, each at its own path, such as a virtual environment.
  mounts: []
  # The interpreter that has pytest and the audited code's dependencies.
  python: python3
  # For each of ruff, bandit and pytest.
  timeout: 5m
  # A patch that adds and removes more lines than this for each finding is rejected.
  max_changed_lines: 40
  # The most files that `models.audit` is asked to read in one scan.
  max_model_files: 40
