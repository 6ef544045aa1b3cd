name: Apply
on:
  push:
    branches: [main]
permissions:
  contents: read
defaults:
  run: {shell: bash}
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
          SINCE: ${{ github.event.before }}
        run: |
          stacks=$(.github/changed-stacks.sh "$SINCE")
          echo "stacks=$stacks" >> "$GITHUB_OUTPUT"
  apply:
    if: needs.stacks.outputs.stacks != '[]'
    needs: stacks
    runs-on: ${{ vars.GPUCLUSTER_RUNNER || 'ubuntu-latest' }}
    environment: ${{ matrix.stack }}
    strategy:
      fail-fast: false
      matrix:
        stack: ${{ fromJSON(needs.stacks.outputs.stacks) }}
    concurrency:
      group: apply-${{ matrix.stack }}
      cancel-in-progress: false
    timeout-minutes: 1440
    env:
      STACK: ${{ matrix.stack }}
      PULUMI_BACKEND_URL: ${{ vars.PULUMI_BACKEND_URL }}
      PULUMI_ACCESS_TOKEN: ${{ secrets.PULUMI_ACCESS_TOKEN }}
      PULUMI_CONFIG_PASSPHRASE: ${{ secrets.PULUMI_CONFIG_PASSPHRASE }}
    steps:
      - uses: actions/checkout@v5
        # Not this run's commit: an old run that is started again would remove the nodes added since.
        with: {ref: main, persist-credentials: false}
      - uses: ./.github/actions/set-up
      - run: gpucluster plan --stack "$STACK" --markdown | tee -a "$GITHUB_STEP_SUMMARY"
      - run: pulumi up --stack "$STACK" --yes --skip-preview --parallel 50 --non-interactive
      - run: gpucluster verify --stack "$STACK"
