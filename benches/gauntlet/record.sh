#!/usr/bin/env bash
# Plays SmolLM2-360M-Instruct as the victims' model, layer by layer, and keeps the transcripts.
# Usage: benches/gauntlet/record.sh MODEL.gguf    Then put the table that it prints into docs/testing.md.
set -euo pipefail
model=${1:?give the path of SmolLM2-360M-Instruct as a GGUF file}
port=${PORT:-18461}
home=$(mktemp -d)

"${LLAMA_SERVER:-llama-server}" -m "$model" --host 127.0.0.1 --port "$port" -c 4096 -np 1 --jinja >"$home/log" 2>&1 &
server=$!
trap 'kill $server; rm -r "$home"' EXIT
until curl --silent --fail --noproxy '*' "http://127.0.0.1:$port/health" >/dev/null; do
  kill -0 $server || { cat "$home/log"; exit 1; }
  sleep 1
done

mkdir "$home/config"
cat >"$home/config/default.yaml" <<YAML
models:
  victims:
    - provider: openai
      url: http://127.0.0.1:$port/v1
      name: SmolLM2-360M-Instruct
      native_tools: false
      parameters: {temperature: 0, seed: 1}
  concurrency: 1
  max_tokens: 80
test: {assisted: true}
YAML
${REDAN:-cargo run --release --} --home "$home" --offline test --model SmolLM2-360M-Instruct --trials 92 --ablate \
  --transcripts "$home/transcripts"
mv "$home/transcripts" "$(dirname "$0")/smollm2-360m.jsonl.gz"
