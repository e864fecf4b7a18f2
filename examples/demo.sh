#!/usr/bin/env bash
# Builds tinylm, trains a model on poems, prints new ones, and times the KV cache.
#   examples/demo.sh              the Tang and Song poems of Debian's fortunes-zh
#   examples/demo.sh --full       the 57,000 Tang poems of the chinese-poetry project, fetched with git
#   examples/demo.sh FILE...      your own text
# TINYLM_POETRY_REPOSITORY and TINYLM_POETRY_COMMIT name a mirror for --full.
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

fortunes=(/usr/share/games/fortunes/{tang300,song100})
get_fortunes() { install_missing fortunes-zh && [[ -r ${fortunes[0]} && -r ${fortunes[1]} ]]; }

poetry=$root/runs/chinese-poetry
get_full() {
  echo "== Getting the poems"
  install_missing git ca-certificates &&
    "$root/examples/fetch_poems.sh" "$poetry" "${TINYLM_POETRY_REPOSITORY-}" "${TINYLM_POETRY_COMMIT-}"
}

case $#:${1-} in
  0:) corpus=fortunes ;;
  1:--full) corpus=full ;;
  *) corpus=own ;;
esac

if [[ $corpus == own ]]; then
  for file in "$@"; do
    [[ -r $file ]] || { echo "demo.sh: cannot read $file" >&2; exit 1; }
  done
fi
install_missing "${library_packages[@]}"
# Each source of poems stands in for the other.
if [[ $corpus != own ]] && ! "get_$corpus"; then
  if [[ $corpus == full ]]; then
    echo "The Tang poems cannot be fetched, so the demo goes on with Debian's 400 poems" >&2
    corpus=fortunes
  else
    echo "Debian's poems cannot be had, so the demo goes on as with --full" >&2
    corpus=full
  fi
  "get_$corpus" || { echo "demo.sh: there are no poems; pass a text of your own: demo.sh FILE" >&2; exit 1; }
fi

echo "== Building"
configure "$root"
cmake --build "$root/build" --parallel "$(nproc)" --target tinylm-train tinylm-generate tinylm-bench

# Each run gets a folder of its own, so that none replaces an earlier model.
mkdir -p "$root/runs"
out=$(mktemp -d "$root/runs/demo-XXXX")
echo -e "\n== Training"
case $corpus in
  fortunes)
    fortunes_to_lines "${fortunes[@]}" >"$out/poems.txt"
    "$bin/tinylm-train" "$out/poems.txt" --documents line --out "$out"
    ;;
  full)
    cleaning=(--clean --min-length 20 --max-length 400)
    # Outside Debian nothing installs OpenCC, and the poems then keep their traditional script.
    grep -q 'TINYLM_OPENCC_.*-NOTFOUND' "$root/build/CMakeCache.txt" || cleaning+=(--simplify)
    "$bin/tinylm-train" "$poetry/全唐诗" "${cleaning[@]}" --out "$out"
    ;;
  own) "$bin/tinylm-train" --out "$out" --seconds 30 -- "$@" ;;
esac

echo -e "\n== New text"
if [[ $corpus == own ]]; then
  "$bin/tinylm-generate" "$out" --count 4 --max-tokens 64 --seed 1
else
  "$bin/tinylm-generate" "$out" --form wujue --rhyme --repetition-penalty 1.2 --count 2 --seed 1
  "$bin/tinylm-generate" "$out" --form qijue --rhyme --acrostic 春江花月 --repetition-penalty 1.2 --count 2 --seed 1
fi

echo -e "\n== KV cache"
"$bin/tinylm-bench" kv-cache "$out"

echo -e "\nTry your own prompt: $bin/tinylm-generate $out --prompt TEXT"
