#!/bin/sh
# Fails unless only main can get the secrets of the stacks in the JSON list $1.
# A branch can bring a workflow of its own, so only the repository's settings can keep secrets from it.
set -eu
stacks=$(printf '%s' "$1" | tr '[],"' '    ')
[ "$1" != "[]" ] || exit 0
status=0
if [ "$SECRETS_ARE_SHARED" != false ]; then
    echo "Pulumi's passphrase or token is a secret of the repository or its organisation, which every" \
        "branch can read. Move it to the stacks' environments." >&2
    status=1
fi
for stack in $stacks; do
    for environment in "$stack" "$stack-preview"; do
        path=repos/$GITHUB_REPOSITORY/environments/$environment
        allowed=
        if [ "$(gh api "$path" --jq .deployment_branch_policy.custom_branch_policies)" = true ]; then
            allowed=$(gh api "$path/deployment-branch-policies" \
                --jq '.branch_policies[] | (.type // "branch") + " " + .name')
        fi
        if [ "$allowed" != "branch main" ]; then
            echo "The environment $environment is missing, or gives its secrets to more than main. In its" \
                "settings, choose \"Selected branches and tags\", and add only the branch main." >&2
            status=1
        fi
    done
done
exit "$status"
