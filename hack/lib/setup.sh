# shellcheck shell=bash
# Sourced by the scripts in hack/ and .ci/. Afterwards the shell is in the repository's root, the npm dependencies are
# installed and on PATH, and dist/ is built.

set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/../.."

if ! command -v node >/dev/null || ! command -v npm >/dev/null; then
  echo 'tunebridge needs Node.js 20.19 or newer, with npm: see https://nodejs.org/en/download' >&2
  exit 2
fi
if ! printf '%s\n' v20.19.0 "$(node --version)" | sort --version-sort --check=quiet; then
  echo "tunebridge needs Node.js 20.19 or newer, and this is $(node --version): see https://nodejs.org/en/download" >&2
  exit 2
fi

# npm writes the second file last, so it is also missing or older after an interrupted install.
if [[ package-lock.json -nt node_modules/.package-lock.json ]]; then
  echo 'Installing npm dependencies' >&2
  npm ci --include=dev --ignore-scripts --no-audit --no-fund >&2
fi
export PATH="$PWD/node_modules/.bin:$PATH"

if [[ -z ${TUNEBRIDGE_SKIP_BUILD:-} ]]; then
  npm run --silent build >&2
  export TUNEBRIDGE_SKIP_BUILD=1
fi
