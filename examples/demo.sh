#!/usr/bin/env bash
# Builds tinylm, trains a model on poems, prints new ones, and times the KV cache.
#   examples/demo.sh              the Tang poems and Song lyrics of the chinese-poetry project, fetched with git;
#                                 if that fails, the 400 poems of Debian's fortunes-zh
#   examples/demo.sh --offline    those 400 poems
#   examples/demo.sh FILE...      your own text
# TINYLM_POETRY_REPOSITORY and TINYLM_POETRY_COMMIT name a mirror.
set -euo pipefail
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
source "$root/examples/packages.sh"
bin=$root/build/bin

# A record for each poem. Its title and its author are the lines in colour.
fortunes_to_records() {
  LC_ALL=C awk '
    function flush() {
      if (poem != "") printf "{\"title\": \"%s\", \"author\": \"%s\", \"text\": \"%s\"}\n", title, author, poem
      title = author = poem = ""
    }
    /^%/ { flush(); next }
    { is_title = /\033\[32m/; is_author = /\033\[33m/; gsub(/\033\[[0-9;]*m|[ \t\r"\\]|　/, "") }
    is_title { sub(/.*《/, ""); sub(/(・|》).*/, ""); title = $0; next }
    is_author { sub(/^作者(:|：)/, ""); sub(/（.*/, ""); author = $0; next }
    { poem = poem $0 }
    END { flush() }' "$@"
}

fortunes=(/usr/share/games/fortunes/{tang300,song100})
get_fortunes() { install_missing fortunes-zh && [[ -r ${fortunes[0]} && -r ${fortunes[1]} ]]; }

poetry=$root/runs/chinese-poetry
get_poetry() {
  echo "== Fetching the Tang poems and Song lyrics (34 MB) from ${TINYLM_POETRY_REPOSITORY:-github.com/chinese-poetry}"
  install_missing git ca-certificates &&
    timeout 60 "$root/examples/fetch_poems.sh" "$poetry" "${TINYLM_POETRY_REPOSITORY-}" "${TINYLM_POETRY_COMMIT-}"
}

case $#:${1-} in
  0: | 1:--full) corpus=poetry ;;
  1:--offline) corpus=fortunes ;;
  *) corpus=own ;;
esac

if [[ $corpus == own ]]; then
  for file in "$@"; do
    [[ -r $file ]] || { echo "demo.sh: cannot read $file" >&2; exit 1; }
  done
fi
if [[ $corpus == poetry ]] && ! get_poetry; then
  echo "The Tang poems cannot be fetched, so the demo goes on with Debian's 400 poems" >&2
  corpus=fortunes
fi
if [[ $corpus == fortunes ]] && ! get_fortunes; then
  echo "demo.sh: there are no poems; pass a text of your own: demo.sh FILE" >&2
  exit 1
fi

install_missing "${library_packages[@]}"
echo "== Building"
configure "$root"
cmake --build "$root/build" --parallel "$(nproc)" --target tinylm-train tinylm-generate

# Each run gets a folder of its own, so that none replaces an earlier model.
mkdir -p "$root/runs"
out=$(mktemp -d "$root/runs/demo-XXXX")
# A minute, or what the build has left of three.
seconds=$((170 - SECONDS > 60 ? 60 : 170 - SECONDS < 30 ? 30 : 170 - SECONDS))
echo -e "\n== Training"
case $corpus in
  fortunes)
    fortunes_to_records "${fortunes[@]}" >"$out/poems.jsonl"
    "$bin/tinylm-train" "$out/poems.jsonl" --clean --condition title,author --seconds $seconds --out "$out"
    ;;
  poetry)
    cleaning=(--clean --min-length 20 --max-length 400)
    # Outside Debian nothing installs OpenCC, and the poems then keep their traditional script.
    grep -q 'TINYLM_OPENCC_.*-NOTFOUND' "$root/build/CMakeCache.txt" || cleaning+=(--simplify)
    "$bin/tinylm-train" "$poetry"/{全唐诗,宋词} "${cleaning[@]}" --condition title,author,rhythmic \
      --seconds $seconds --out "$out"
    ;;
  own) "$bin/tinylm-train" --out "$out" --seconds 30 -- "$@" ;;
esac

write() {
  echo -e "\n\$ tinylm-generate MODEL $* --seed 1"
  "$bin/tinylm-generate" "$out" "$@" --seed 1 2> >(grep -v '^first token' >&2)
}
echo -e "\n== New text"
if [[ $corpus == own ]]; then
  write --count 4 --max-tokens 64
else
  write --form 七绝 --title 梅花 --author 杜甫
  write --form 五绝 --title 秋夜
  write --form 七绝 --title 春江 --acrostic 春江花月
  [[ $corpus == fortunes ]] || write --tune 如梦令
  write --form couplet --prompt 白日依山尽
fi

speed() {
  "$bin/tinylm-generate" "$out" --ignore-eos --max-tokens 120 --seed 1 "$@" 2>&1 >/dev/null | grep -o '[0-9]* tokens/s'
}
echo -e "\n== KV cache, over 120 tokens\nwith:    $(speed)\nwithout: $(speed --no-cache)"
echo -e "\nTry your own: $bin/tinylm-generate $out --help"
