name: Plan
# With this event, the workflow and the checkout are main's. Never check out or run the pull request:
# `gpucluster take-edit` reads its stack file and host keys from git, and nothing else.
on:
  pull_request_target:
    branches: [main]
permissions:
  contents: read
defaults:
  run: {shell: bash}
concurrency:
  group: plan-${{ github.event.pull_request.number }}
  cancel-in-progress: true
jobs:
  stacks:
    if: github.event.pull_request.head.repo.full_name == github.repository
    runs-on: ubuntu-latest
    permissions:
      actions: read
      contents: read
    outputs:
      stacks: ${{ steps.list.outputs.stacks }}
    steps:
      - uses: actions/checkout@v5
        with: {fetch-depth: 0, persist-credentials: false}
      - id: list
        env:
          STACKS: ${{ vars.GPUCLUSTER_STACKS }}
          PROPOSED: ${{ github.event.pull_request.head.sha }}
          GH_TOKEN: ${{ github.token }}
          SECRETS_ARE_SHARED: ${{ secrets.PULUMI_CONFIG_PASSPHRASE != '' || secrets.PULUMI_ACCESS_TOKEN != '' }}
        run: |
          stacks=$(.github/changed-stacks.sh "$PROPOSED")
          .github/require-main-only.sh "$stacks"
          echo "stacks=$stacks" >> "$GITHUB_OUTPUT"
  plan:
    if: needs.stacks.outputs.stacks != '[]'
    needs: stacks
    runs-on: ${{ vars.GPUCLUSTER_RUNNER || 'ubuntu-latest' }}
    environment: ${{ matrix.stack }}-preview
    strategy:
      fail-fast: false
      matrix:
        stack: ${{ fromJSON(needs.stacks.outputs.stacks) }}
    permissions:
      contents: read
      pull-requests: write
    env:
      STACK: ${{ matrix.stack }}
      FAIL_ON: ${{ vars.GPUCLUSTER_FAIL_ON }}
    steps:
      - uses: actions/checkout@v5
        with: {fetch-depth: 0, persist-credentials: false}
      - uses: ./.github/actions/set-up
      - id: edit
        name: Take the edit
        env:
          PROPOSED: ${{ github.event.pull_request.head.sha }}
        run: |
          status=0
          gpucluster take-edit "$PROPOSED" --stack "$STACK" > "$RUNNER_TEMP/plan.md" || status=$?
          cat "$RUNNER_TEMP/plan.md"
          echo "status=$status" >> "$GITHUB_OUTPUT"
          # An edit that needs a review is no failure, unless it would slip past a gate that way.
          if [ "$status" != 1 ] || [ -n "$FAIL_ON" ] || [ ! -s "$RUNNER_TEMP/plan.md" ]; then exit "$status"; fi
      - id: plan
        name: Plan
        if: steps.edit.outputs.status == '0'
        env:
          PULUMI_BACKEND_URL: ${{ vars.PULUMI_BACKEND_URL }}
          PULUMI_ACCESS_TOKEN: ${{ secrets.PULUMI_ACCESS_TOKEN }}
          PULUMI_CONFIG_PASSPHRASE: ${{ secrets.PULUMI_CONFIG_PASSPHRASE }}
        run: |
          gates=()
          for gate in $FAIL_ON; do gates+=("--fail-on=$gate"); done
          gpucluster plan --stack "$STACK" --markdown "${gates[@]}" | tee -a "$RUNNER_TEMP/plan.md"
      - name: Comment
        if: ${{ !cancelled() }}
        env:
          GH_TOKEN: ${{ github.token }}
          PULL_REQUEST: ${{ github.event.pull_request.number }}
          OUTCOME: ${{ job.status }}
        run: |
          plan="$RUNNER_TEMP/plan.md"
          [ "$OUTCOME" = success ] || printf "\nThe check of %s failed. See this workflow's log.\n" "$STACK" >> "$plan"
          .github/keep-comment.sh "$STACK" "$plan"
