# The providers' and MCP's official Python clients, for tests/gateway/clients.rs.
[ -x "$TOOLS/gateway/bin/python" ] || python3 -m venv "$TOOLS/gateway"
"$TOOLS/gateway/bin/pip" install --quiet --disable-pip-version-check openai==3.77.0 anthropic==2.25.0 mcp==2.4.1
command -v ps >/dev/null || { apt-get update -qq && apt-get install -y -qq procps; }
export GATEWAY_PYTHON="$TOOLS/gateway/bin/python"
