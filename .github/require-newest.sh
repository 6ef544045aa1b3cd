#!/bin/sh
# Fails unless this run's commit is the newest of main. An older file would undo what was merged since.
set -eu
newest=$(gh api "repos/$GITHUB_REPOSITORY/git/ref/heads/main" --jq .object.sha)
if [ "$newest" != "$GITHUB_SHA" ]; then
    echo "main has moved from $GITHUB_SHA to $newest. Nothing was applied." \
        "The run of the newer commit plans this commit's changes too." >&2
    exit 1
fi
