# The coder's tests run offline, and build the layer SDK from the crates that this fetches.
cargo fetch --quiet --locked --manifest-path layers/Cargo.toml
