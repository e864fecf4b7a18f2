#!/usr/bin/env bash
# Fuzzes one reader under AddressSanitizer and UndefinedBehaviorSanitizer. Needs clang-22 and libclang-rt-22-dev.
#   tests/fuzz/run.sh safetensors|tokenizer|config|corpus|request [SECONDS] [FOLDER]
# FOLDER keeps the program, the inputs learned so far and any finding.
set -euo pipefail
source=$(realpath "$(dirname "${BASH_SOURCE[0]}")/../..")
target=$1 seconds=${2:-600} fixtures=$source/tests/fixtures
source "$source/tests/toolchains.sh"
mkdir -p "${3:-build-fuzz}/$target/inputs"
cd "${3:-build-fuzz}/$target"

[[ -x fuzzer && -z $(find "$source"/{include,examples/programs/serve,tests/fuzz} -newer fuzzer) ]] ||
  clang++-22 "${clang_flags[@]}" "${clang_link_flags[@]}" -std=c++23 -O1 -gline-tables-only -fsanitize=fuzzer,address,undefined \
  -fno-sanitize-recover=all -I"$source/include" -I"$source/examples/programs/serve" -isystem /usr/include/eigen3 \
  -DTINYLM_WITH_UTF8PROC "$source/tests/fuzz/$target.cpp" -lutf8proc -o fuzzer

split --lines=1 "$source/tests/fuzz/seeds/$target.txt" inputs/seed-
case $target in
  safetensors)
    cp "$fixtures/reference.safetensors" inputs/
    tail --bytes=+9 "$fixtures/reference.safetensors" >inputs/without-length ;;
  tokenizer) cp "$fixtures"/tokenizers/{gpt2,llama3,qwen}.json "$fixtures/format_1/f32/tokenizer.json" inputs/ ;;
  config)
    for model in "$fixtures"/hugging_face/*/ "$fixtures/format_1/int8"; do
      family=$(basename "${model/%int8/tinylm}")
      mkdir -p "$family"
      cp "$model/config.json" "inputs/$family.json"
      cp "$fixtures/format_1/f32/tokenizer.json" "$family"
      # Without its checksums, which would refuse every other config.json.
      LC_ALL=C sed 's/"digest:/"unused:/g' "$model/model.safetensors" >"$family/model.safetensors"
    done ;;
esac

# The dictionary is every short string in the readers' sources.
cat "$source"/include/tinylm/io/{,*/}*.hpp "$source"/examples/programs/serve/{call,messages,options_reader,other_features}.hpp |
  LC_ALL=C grep --only-matching --extended-regexp '"[]!#-[^-~]{1,40}"' | sort --unique >words
./fuzzer inputs -dict=words -max_total_time="$seconds" -max_len=10000 -timeout=10 -malloc_limit_mb=256 \
  -print_final_stats=1
