# The WASM toolchain, from conda-forge so that rustup is not needed, and the Python linters.
export WASM_TOOLCHAIN="$TOOLS/wasm-rust"
[ -d "$WASM_TOOLCHAIN/lib/rustlib/wasm32-unknown-unknown" ] ||
  micromamba create --yes --quiet --prefix "$WASM_TOOLCHAIN" --channel conda-forge \
    rust=1.96.0 rust-std-wasm32-unknown-unknown=1.96.0

[ -x "$TOOLS/lint/bin/pip" ] || python3 -m venv "$TOOLS/lint"
"$TOOLS/lint/bin/pip" install --quiet mypy==2.5.0 ruff==0.17.8
