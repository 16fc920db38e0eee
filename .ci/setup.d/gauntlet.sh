# SciPy, to check the statistics against, and a small real LLM with its server.
[ -x "$TOOLS/gauntlet/bin/python" ] || python3 -m venv "$TOOLS/gauntlet"
export GAUNTLET_PYTHON="$TOOLS/gauntlet/bin/python"
"$GAUNTLET_PYTHON" -m pip install --quiet --disable-pip-version-check \
  scipy==1.17.1 numpy==2.4.6 gguf==0.19.0 safetensors==0.8.0 huggingface_hub==2.9.0 ml_dtypes==0.7.0

export LLAMA_SERVER="$TOOLS/llama/bin/llama-server"
[ -x "$LLAMA_SERVER" ] ||
  micromamba create --yes --quiet --prefix "$TOOLS/llama" --channel conda-forge 'llama.cpp=9222=cpu*'

export SMOLLM2_GGUF="$TOOLS/smollm2-360m.gguf"
if [ ! -f "$SMOLLM2_GGUF" ]; then
  "$GAUNTLET_PYTHON" ../shared/tools/smollm2_to_gguf.py HuggingFaceTB/SmolLM2-360M-Instruct "$SMOLLM2_GGUF.part"
  mv "$SMOLLM2_GGUF.part" "$SMOLLM2_GGUF"
fi
