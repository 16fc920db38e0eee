# The Claude Code CLI, which its makers ship inside their Python SDK. Tests run it against scripted models.
[ -x "$TOOLS/claude/bin/pip" ] || python3 -m venv "$TOOLS/claude"
"$TOOLS/claude/bin/pip" install --quiet --no-deps claude-agent-sdk==0.2.205
CLAUDE_CLI=$(echo "$TOOLS"/claude/lib/python3*/site-packages/claude_agent_sdk/_bundled/claude)
export CLAUDE_CLI
