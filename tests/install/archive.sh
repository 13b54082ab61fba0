#!/usr/bin/env bash
# Usage: archive.sh ARCHIVE
# Unpacks a release archive, uses its programs, and checks its other contents.
set -euo pipefail
root=$(cd "$(dirname "$0")/../.." && pwd)
source "$root/tools/setup.sh"
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

tar --extract --file "$1" --directory "$work" --strip-components=1
cd "$work"
"$root/tests/install/use.sh" "$work/bin/"{plugd,plugin-compiler}

for program in plugd plugin-compiler; do
  bash -c "source completions/$program.bash && complete -p $program" > /dev/null
  grep -q "^#compdef $program" "completions/_$program"
  grep -q "^complete -c $program" "completions/$program.fish"
done
echo "ok: completions"

grep -q 'Apache License' LICENSE-APACHE
grep -q 'Permission is hereby granted' LICENSE-MIT
for notice in 'the Deno authors' 'the V8 project authors' 'Unicode, Inc.' 'cjdict.txt' 'LLVM Exceptions' \
  'SQLite is in the public domain'; do
  grep -qF "$notice" THIRD-PARTY-LICENSES.txt || exit_with_error "THIRD-PARTY-LICENSES.txt lacks \"$notice\""
done
echo "ok: licences"

# A skill's links are relative to its compiled location.
targets=$(find . -name '*.md' ! -name SKILL.md -exec node "$root/tools/links.mjs" {} +)
while read -r target; do
  [[ $target != ../* && -e $target ]] || exit_with_error "the archive lacks \"$target\", which its documents link to"
done <<< "$targets"
echo "ok: every relative link resolves"
