#!/bin/sh
# Makes the file $2 the text of this workflow's one comment about the stack $1 on $PULL_REQUEST.
set -eu
mark="<!-- gpucluster plan: $1 -->"
body=$(mktemp)
trap 'rm -f "$body"' EXIT
{ echo "$mark"; cat "$2"; } > "$body"
comments="repos/$GITHUB_REPOSITORY/issues/$PULL_REQUEST/comments"
ours=$(MARK=$mark gh api --paginate "$comments" \
    --jq '.[] | select(.user.login == "github-actions[bot]" and (.body | startswith(env.MARK))) | .id')
first=$(printf '%s\n' "$ours" | head -n 1)
if [ -n "$first" ]; then
    gh api --silent --method PATCH "repos/$GITHUB_REPOSITORY/issues/comments/$first" --field "body=@$body"
else
    gh api --silent --method POST "$comments" --field "body=@$body"
fi
