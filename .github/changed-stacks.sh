#!/bin/sh
# Prints, as a JSON list, the stacks of $STACKS that the commits since $1 can change.
set -eu
# A first push or a rewritten branch has no earlier commit, so all may have changed.
changed=$(git diff --name-only --no-renames "$1" HEAD -- 2>/dev/null) || changed=Pulumi.yaml
shared=$(printf '%s\n' "$changed" |
    grep -Ev '^(\.github/|\.ci/|benchmarks/|docs/|examples/|lab/|tests/|stacks/Pulumi\.[^/]*\.yaml$|[^/]*\.md$|$)') || true
list=
set -f
for stack in $(printf '%s' "$STACKS" | tr ',\r' '  '); do
    case $stack in
    *[!A-Za-z0-9_.-]*)
        echo "GPUCLUSTER_STACKS holds something other than stacks' names. Write it like: prod staging" >&2
        exit 2
        ;;
    esac
    if [ -n "$shared" ] || printf '%s\n' "$changed" | grep -qxF "stacks/Pulumi.$stack.yaml"; then
        list="$list${list:+,}\"$stack\""
    fi
done
echo "[$list]"
