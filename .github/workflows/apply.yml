name: Apply
on:
  push:
    branches: [main]
  workflow_dispatch:
    inputs:
      removals:
        description: The fingerprints of the plans that may remove something, from the run that stopped
        type: string
permissions:
  contents: read
defaults:
  run: {shell: bash}
jobs:
  # All stacks, and not those of this push: an earlier push may have been left unapplied.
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
  stack:
    if: needs.stacks.outputs.stacks != '[]'
    needs: stacks
    strategy:
      fail-fast: false
      matrix:
        stack: ${{ fromJSON(needs.stacks.outputs.stacks) }}
    concurrency:
      group: apply-${{ matrix.stack }}
      cancel-in-progress: false
    uses: ./.github/workflows/apply-stack.yml
    with:
      stack: ${{ matrix.stack }}
      removals: ${{ inputs.removals }}
    # Without this, a called workflow gets no secret of an environment.
    secrets: inherit
