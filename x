#!/usr/bin/env bash
# The project's tasks. Each installs what it needs, or names the command that does.
set -euo pipefail

usage() {
  cat <<'END'
./x run [ARGS...]   build plugd and run it; without ARGS, serve the examples
./x test            every check and test
./x test AREA       only the tests whose names contain AREA, such as sessions
./x check           formatting, lints, types and generated files
./x check-macos     type-check and lint the workspace for macOS
./x check-arm       the same for the os crate and its tests, for Linux on Arm
./x format          format all code
./x generate        rewrite the files that are generated from the protocol's types
./x soak [KILLS]    the fault run, with 1,000 random kills by default
./x test-old-kernel run confined programs on Debian's Linux 6.1, under QEMU
./x bench [ARGS...] time a release build beside Node, Deno and Bun
./x dist            build the release archive in dist/
./x install-check   install from git, from the archive and from npm, and use each
END
}

root=$(cd "$(dirname "$0")" && pwd)
export PLUGD_CACHE=${PLUGD_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/plugd}
target=${CARGO_TARGET_DIR:-$root/target}
source "$root/tools/setup.sh"

check() {
  cargo fmt --check
  cargo clippy --locked --all-targets -- --deny warnings
  npx prettier --log-level warn --check .
  npx oxlint --deny-warnings
  git ls-files '*tsconfig*.json' | grep -v -e 'base' -e 'templates/' | xargs -n 1 npx tsc --noEmit --project
  node tools/generate.mjs --check
}

task=${1:-help}
shift || true
# `run` stays in the caller's directory, which is the plugin's workspace.
[ "$task" = run ] || cd "$root"

case $task in
  run)
    set_up_build
    [ $# -gt 0 ] || set -- serve --plugins "$root/examples"
    cargo build --locked --manifest-path "$root/Cargo.toml" --bin plugd
    exec "$target/debug/plugd" "$@"
    ;;
  test)
    set_up_tests
    [ $# -gt 0 ] || check
    cargo test --locked --no-fail-fast -- "$@"
    ;;
  check)
    set_up_build && install_node_tools
    check
    ;;
  check-macos)
    set_up_build
    tools/check-target.sh aarch64-apple-darwin
    ;;
  check-arm)
    set_up_build
    tools/check-target.sh aarch64-unknown-linux-gnu --package plugd-os --all-targets
    ;;
  format)
    install_node_tools
    cargo fmt && npx prettier --log-level warn --write .
    ;;
  generate)
    set_up_build && install_node_tools
    node tools/generate.mjs
    ;;
  soak)
    set_up_tests
    PLUGD_SOAK_KILLS=${1:-1000} cargo test --locked --test e2e -- soak --nocapture
    ;;
  test-old-kernel)
    set_up_build && install_node_tools
    install_system_packages qemu-system-x86_64=qemu-system-x86 cpio=cpio
    cargo build --locked --bin plugd
    tests/confined/old-kernel "$target/debug/plugd"
    ;;
  bench)
    set_up_build && install_node_tools
    install_system_packages bwrap=bubblewrap socat=socat rg=ripgrep
    cargo build --locked --release
    python3 tests/bench/run.py --binaries "$target/release" "$@"
    ;;
  dist)
    set_up_build && install_node_tools
    cargo build --locked --release
    tools/dist.sh "$target/release"
    ;;
  install-check)
    set_up_build && install_node_tools
    archive=$("$root/x" dist)
    tests/install/check.sh "$archive"
    ;;
  help | --help | -h) usage ;;
  *) usage >&2 && exit 2 ;;
esac
