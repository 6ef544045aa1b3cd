name: Plan
# A preview runs the branch's code with the stack's secrets. So never pull_request_target, and never a fork.
on: pull_request
permissions:
  contents: read
defaults:
  run: {shell: bash}
concurrency:
  group: plan-${{ github.event.pull_request.number }}
  cancel-in-progress: true
jobs:
  stacks:
    runs-on: ubuntu-latest
    outputs:
      stacks: ${{ steps.list.outputs.stacks }}
    steps:
      - uses: actions/checkout@v5
        with: {fetch-depth: 0, persist-credentials: false}
      - id: list
        env:
          STACKS: ${{ vars.GPUCLUSTER_STACKS }}
          SINCE: ${{ github.event.pull_request.base.sha }}
        run: |
          stacks=$(.github/changed-stacks.sh "$SINCE")
          echo "stacks=$stacks" >> "$GITHUB_OUTPUT"
      - uses: ./.github/actions/set-up
      - name: Validate
        run: |
          status=0
          for file in stacks/Pulumi.*.yaml; do gpucluster validate "$file" || status=1; done
          exit "$status"
  plan:
    if: needs.stacks.outputs.stacks != '[]' && github.event.pull_request.head.repo.full_name == github.repository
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
      PULUMI_BACKEND_URL: ${{ vars.PULUMI_BACKEND_URL }}
      PULUMI_ACCESS_TOKEN: ${{ secrets.PULUMI_ACCESS_TOKEN }}
      PULUMI_CONFIG_PASSPHRASE: ${{ secrets.PULUMI_CONFIG_PASSPHRASE }}
    steps:
      - uses: actions/checkout@v5
        with: {persist-credentials: false}
      - uses: ./.github/actions/set-up
      - name: Plan
        env:
          FAIL_ON: ${{ vars.GPUCLUSTER_FAIL_ON }}
        run: |
          gates=()
          for gate in $FAIL_ON; do gates+=("--fail-on=$gate"); done
          gpucluster plan --stack "$STACK" --markdown "${gates[@]}" | tee "$RUNNER_TEMP/plan.md"
      - name: Comment
        if: ${{ !cancelled() }}
        env:
          GH_TOKEN: ${{ github.token }}
          PULL_REQUEST: ${{ github.event.pull_request.number }}
        run: |
          plan="$RUNNER_TEMP/plan.md"
          [ -s "$plan" ] || echo "The plan for $STACK failed. See this workflow's log." > "$plan"
          .github/keep-comment.sh "$STACK" "$plan"
