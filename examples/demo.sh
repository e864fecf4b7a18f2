#!/usr/bin/env bash
# Builds tinylm, trains a model on poems, prints new ones, and times the KV cache.
#   examples/demo.sh              the Tang and Song poems of Debian's fortunes-zh
#   examples/demo.sh FILE...      your own text
set -euo pipefail
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
source "$root/examples/packages.sh"
bin=$root/build/bin

# One poem a line, without colour codes, titles and authors.
fortunes_to_lines() {
  LC_ALL=C awk '
    /^%/ { if (poem != "") print poem; poem = ""; next }
    /\033\[3[23]m/ { next }
    { gsub(/\033\[[0-9;]*m|[ \t\r]|　/, ""); poem = poem $0 }
    END { if (poem != "") print poem }' "$@"
}

for file in "$@"; do
  [[ -r $file ]] || { echo "demo.sh: cannot read $file" >&2; exit 1; }
done
if (($# == 0)); then
  install_missing "${library_packages[@]}" fortunes-zh
else
  install_missing "${library_packages[@]}"
fi

echo "== Building"
configure "$root"
cmake --build "$root/build" --parallel "$(nproc)" --target tinylm-train tinylm-generate tinylm-bench

# Each run gets a folder of its own, so that none replaces an earlier model.
mkdir -p "$root/runs"
out=$(mktemp -d "$root/runs/demo-XXXX")
echo -e "\n== Training"
if (($# == 0)); then
  fortunes_to_lines /usr/share/games/fortunes/{tang300,song100} >"$out/poems.txt"
  "$bin/tinylm-train" "$out/poems.txt" --documents line --out "$out"
else
  "$bin/tinylm-train" --out "$out" --seconds 45 -- "$@"
fi

echo -e "\n== New text"
"$bin/tinylm-generate" "$out" --count 4 --max-tokens 64 --seed 1

echo -e "\n== KV cache"
"$bin/tinylm-bench" kv-cache "$out"

echo -e "\nTry your own prompt: $bin/tinylm-generate $out --prompt TEXT"
