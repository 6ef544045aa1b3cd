name: Drift
on:
  schedule:
    - cron: "17 3 * * *"
  workflow_dispatch:
permissions:
  contents: read
defaults:
  run: {shell: bash}
jobs:
  stacks:
    if: github.ref == 'refs/heads/main'
    runs-on: ubuntu-latest
    permissions:
      actions: read
      contents: read
    outputs:
      stacks: ${{ steps.list.outputs.stacks }}
    steps:
      - uses: actions/checkout@v5
        with: {persist-credentials: false}
      - id: list
        env:
          STACKS: ${{ vars.GPUCLUSTER_STACKS }}
          GH_TOKEN: ${{ github.token }}
          SECRETS_ARE_SHARED: ${{ secrets.PULUMI_CONFIG_PASSPHRASE != '' || secrets.PULUMI_ACCESS_TOKEN != '' }}
        run: |
          stacks=$(.github/changed-stacks.sh)
          .github/require-main-only.sh "$stacks"
          echo "stacks=$stacks" >> "$GITHUB_OUTPUT"
  drift:
    if: needs.stacks.outputs.stacks != '[]'
    needs: stacks
    runs-on: ${{ vars.GPUCLUSTER_RUNNER || 'ubuntu-latest' }}
    environment: ${{ matrix.stack }}-preview
    strategy:
      fail-fast: false
      matrix:
        stack: ${{ fromJSON(needs.stacks.outputs.stacks) }}
    env:
      STACK: ${{ matrix.stack }}
      PULUMI_BACKEND_URL: ${{ vars.PULUMI_BACKEND_URL }}
      PULUMI_ACCESS_TOKEN: ${{ secrets.PULUMI_ACCESS_TOKEN }}
      PULUMI_CONFIG_PASSPHRASE: ${{ secrets.PULUMI_CONFIG_PASSPHRASE }}
    steps:
      - uses: actions/checkout@v5
        with: {persist-credentials: false}
      - uses: ./.github/actions/set-up
      - name: Hosts
        run: gpucluster check --stack "$STACK"
      - name: Objects in the cluster
        if: ${{ !cancelled() }}
        run: gpucluster verify --stack "$STACK" --no-work
      - name: Edits that were never applied
        if: ${{ !cancelled() }}
        run: gpucluster plan --stack "$STACK" --markdown --fail-on change | tee -a "$GITHUB_STEP_SUMMARY"
