#!/bin/sh
# Prints, as a JSON list, the stacks of $STACKS that the commit $1 can change. Without $1, all.
set -eu
changed=Pulumi.yaml
if [ $# -gt 0 ]; then
    changed=$(git diff --name-only --no-renames "HEAD...$1" --)
fi
shared=$(printf '%s\n' "$changed" |
    grep -Ev '^(\.github/|\.ci/|benchmarks/|docs/|examples/|lab/|tests/|stacks/Pulumi\.[^/]*\.(yaml|hostkeys)$|[^/]*\.md$|$)') || true
list=
set -f
for stack in $(printf '%s' "$STACKS" | tr ',\r' '  '); do
    case $stack in
    *[!A-Za-z0-9_.-]*)
        echo "GPUCLUSTER_STACKS holds something other than stacks' names. Write it like: prod staging" >&2
        exit 2
        ;;
    esac
    own=stacks/Pulumi.$stack
    if [ -n "$shared" ] || printf '%s\n' "$changed" | grep -qxF -e "$own.yaml" -e "$own.hostkeys"; then
        list="$list${list:+,}\"$stack\""
    fi
done
echo "[$list]"
