#!/usr/bin/env bash
# check-target.sh TARGET [CARGO ARGS...] type-checks and lints for another system. Nothing is linked, so it needs
# neither a cross-compiler nor an SDK.
set -euo pipefail
root=$PWD
source "$root/tools/setup.sh"
platform=$1
shift

[ -d "$(rustc --print target-libdir --target "$platform")" ] ||
  exit_with_error "Rust's library for $platform is missing: rustup target add $platform"

# The `v8` crate downloads its library unless this marker file contains the same URL.
build=$(cargo metadata --no-deps --format-version=1 | python3 -c 'import json, sys; print(json.load(sys.stdin)["build_directory"])')
marker_directory=$build/$platform/debug/build/gn_out/obj
mkdir -p "$marker_directory"
get_v8_url "$platform" > "$marker_directory/librusty_v8.sum"

# The C code of SQLite and ring would be needed only for linking.
env "CC_${platform//-/_}=true" "AR_${platform//-/_}=true" \
  cargo clippy --locked --keep-going --target "$platform" "$@" -- --deny warnings
