# The checkers that the audit's arbiter runs, and what examples/vuln_app needs.
export REDAN_TEST_AUDIT_VENV=$TOOLS/audit
[ -x "$REDAN_TEST_AUDIT_VENV/bin/python" ] || python3 -m venv "$REDAN_TEST_AUDIT_VENV"
"$REDAN_TEST_AUDIT_VENV/bin/pip" install --quiet --disable-pip-version-check \
  bandit==1.9.4 flask==3.1.3 pytest==9.2.0 pyyaml==6.0.5 requests==2.34.2 ruff==0.17.8
