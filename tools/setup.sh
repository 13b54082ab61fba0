# Sourced by ./x: installs what building and testing need. Each step is skipped if it has already run.

exit_with_error() {
  echo "$*" >&2
  exit 1
}

# Takes pairs of COMMAND=DEBIAN_PACKAGE. A COMMAND that begins with / is a file that must exist.
install_system_packages() {
  local pair missing=()
  for pair in "$@"; do
    case $pair in
      /*) [ -e "${pair%=*}" ] || missing+=("${pair#*=}") ;;
      *) command -v "${pair%=*}" > /dev/null || missing+=("${pair#*=}") ;;
    esac
  done
  [ ${#missing[@]} -gt 0 ] || return 0
  if [ "$(id -u)" != 0 ] || ! command -v apt-get > /dev/null; then
    exit_with_error "Some programs are missing. On Debian or Ubuntu: sudo apt-get install ${missing[*]}"
  fi
  echo "Installing ${missing[*]}" >&2
  apt-get update -qq >&2
  DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}" > /dev/null
}

set_up_build() {
  command -v cargo > /dev/null || exit_with_error "Rust 1.100 or later is missing. With rustup (https://rustup.rs): rustup default stable"
  check_node_version
  install_system_packages cc=build-essential curl=curl git=git python3=python3
  install_v8
}

check_node_version() {
  node -e 'process.exitCode = Number(parseInt(process.versions.node) < 26)' 2> /dev/null ||
    exit_with_error "Node 26 or later is missing. With nvm (https://nodejs.org/en/download): nvm install 26"
}

# Takes a directory with a package-lock.json, and options for `npm ci`.
install_npm_packages() (
  cd "$1"
  shift
  cmp -s package-lock.json node_modules/.installed && return
  npm ci --no-audit --no-fund --loglevel=error "$@" >&2 && cp package-lock.json node_modules/.installed
)

install_node_tools() {
  check_node_version
  install_npm_packages "$root"
  install_npm_packages "$root/settings-ui" --ignore-scripts
}

set_up_tests() {
  set_up_build
  install_node_tools
  install_system_packages zsh=zsh fish=fish dash=dash rg=ripgrep openssl=openssl chromium=chromium ip=iproute2 unshare=util-linux \
    strace=strace /usr/lib/postgresql=postgresql
  install_npm_packages "$root/tests/packages" --ignore-scripts --omit=optional
  install_npm_packages "$root/tests/network" --ignore-scripts --omit=optional
  "$root/tests/agents/install" > /dev/null
  install_system_packages direnv=direnv dbus-daemon=dbus-daemon dbus-send=dbus-bin gnome-keyring-daemon=gnome-keyring
  python3 -c 'import ensurepip' 2> /dev/null || install_system_packages /nonexistent=python3-venv
  "$root/tests/integrations/install" > /dev/null
  "$root/tests/confined/install"
}

get_v8_url() {
  local version
  version=$(sed -n 's/^v8 = "=\(.*\)"/\1/p' "$root/Cargo.toml")
  printf %s "https://github.com/denoland/rusty_v8/releases/download/v$version/librusty_v8_release_$1.a.gz"
}

# The `v8` crate looks for its library in cargo's cache, and else downloads it.
install_v8() {
  [ "$(uname -sm)" = "Linux x86_64" ] && [ -z "${RUSTY_V8_ARCHIVE:-}${RUSTY_V8_MIRROR:-}" ] || return 0
  local url cached
  url=$(get_v8_url x86_64-unknown-linux-gnu)
  cached=${CARGO_HOME:-$HOME/.cargo}/.rusty_v8/$(printf %s "$url" | tr -c 'A-Za-z0-9' _)
  [ ! -e "$cached" ] || return 0
  if [ -x "$root/../shared/v8/install" ]; then
    "$root/../shared/v8/install"
    [ ! -e "$cached" ] || return 0
  fi

  mkdir -p "$(dirname "$cached")"
  if ! curl --fail --silent --location --connect-timeout 15 --output "$cached.part" "$url"; then
    echo "V8 cannot be downloaded, so it is built from source, once. That takes up to 70 minutes on 2 cores." >&2
    echo "If it is interrupted, the same command resumes the build." >&2
    install_system_packages clang-22=clang-22 lld-22=lld-22 llvm-ar-22=llvm-22 ninja=ninja-build \
      /usr/lib/llvm-22/lib/clang/22/lib/linux=libclang-rt-22-dev
    python3 -c 'import ensurepip' 2> /dev/null || install_system_packages /nonexistent=python3-venv
    python3 "$root/tools/v8/build.py" "$PLUGD_CACHE/v8" "$cached.part" >&2
    rm -rf "$PLUGD_CACHE/v8"
  fi
  mv "$cached.part" "$cached"
}
