#!/usr/bin/env bash
# Packs a release build into dist/plugd-VERSION-TARGET.tar.gz. Run it from the repository's root.
set -euo pipefail
binaries=$1
name=plugd-$("$binaries/plugd" --version | cut -d ' ' -f 2)-$(rustc --print host-tuple)
stage=dist/$name

rm -rf "$stage"
mkdir -p "$stage"/{bin,completions}
for program in plugd plugin-compiler; do
  cp "$binaries/$program" "$stage/bin"
  "$binaries/$program" completions bash > "$stage/completions/$program.bash"
  "$binaries/$program" completions zsh > "$stage/completions/_$program"
  "$binaries/$program" completions fish > "$stage/completions/$program.fish"
done
# Include every file that the documents link to, so that they can be read without the repository.
linked=$(node tools/links.mjs ./*.md docs/*.md)
mapfile -t linked <<< "$linked"
git ls-files -z -- ./*.md LICENSE-* docs examples sdk "${linked[@]}" | tar --create --null --files-from - |
  tar --extract --directory "$stage"
python3 tools/licences.py > "$stage/THIRD-PARTY-LICENSES.txt"

tar --create --gzip --owner=0 --group=0 --mode=go=rX --sort=name --file "$stage.tar.gz" --directory dist "$name"
rm -rf "$stage"
echo "$stage.tar.gz"
