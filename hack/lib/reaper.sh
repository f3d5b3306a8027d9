#!/usr/bin/env bash
# Reads what its parent owns, and clears up what is left when the pipe closes. The kernel closes the pipe however the
# parent ends, so this also covers SIGKILL, which no exit handler sees.

declare -A pids=() folders=()

while read -r verb value; do
  case $verb in
    +pid) pids[$value]=1 ;;
    -pid) unset "pids[$value]" ;;
    +folder) folders[$value]=1 ;;
  esac
done

for pid in "${!pids[@]}"; do kill -KILL "$pid"; done

# A process that was just killed can still finish one write, which makes the first removal fail.
for folder in "${!folders[@]}"; do rm -rf -- "$folder" || { sleep 1 && rm -rf -- "$folder"; }; done
