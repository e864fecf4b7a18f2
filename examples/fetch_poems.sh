#!/usr/bin/env bash
# Gets the Tang poems and the Song lyrics of the chinese-poetry project (MIT licence; 34 MB) into FOLDER/全唐诗
# and FOLDER/宋词, and nothing else of that repository. A second call downloads nothing.
#   examples/fetch_poems.sh FOLDER [REPOSITORY [COMMIT]]
set -euo pipefail
folder=${1:?usage: fetch_poems.sh FOLDER [REPOSITORY [COMMIT]]}
repository=${2:-https://github.com/chinese-poetry/chinese-poetry.git}
commit=${3:-99ebbef7e1345c0985c44b9fd96a3f9e776f117b}
marker=$folder/.git/tinylm-poems

if [[ ! -e $marker ]]; then
  if [[ -n $(ls -A -- "$folder" 2>/dev/null) ]]; then
    echo "fetch_poems.sh: $folder already holds other files" >&2
    exit 1
  fi
  git -c init.defaultBranch=main init --quiet -- "$folder"
  touch -- "$marker"
fi
cd -- "$folder"
[[ $(git rev-parse --quiet --verify HEAD) == "$commit" && -d 宋词 ]] && exit 0

# A firewall may let a connection hang, and a server may ask for a password.
export GIT_TERMINAL_PROMPT=0 GIT_HTTP_LOW_SPEED_LIMIT=10000 GIT_HTTP_LOW_SPEED_TIME=5
timeout 5 git ls-remote "$repository" HEAD >/dev/null

git config remote.origin.url "$repository"
git sparse-checkout set --no-cone '/全唐诗/poet.tang.*.json' '/宋词/ci.song.*.json' /LICENSE
git fetch --quiet --depth 1 --filter=blob:none origin "$commit"
git checkout --quiet --detach "$commit"
