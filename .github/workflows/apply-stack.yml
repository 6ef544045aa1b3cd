name: Apply one stack
# Apart from apply.yml, as the jobs of a matrix cannot each hand a plan to a job of another.
on:
  workflow_call:
    inputs:
      stack: {type: string, required: true}
      removals: {type: string}
permissions:
  contents: read
defaults:
  run: {shell: bash}
jobs:
  plan:
    runs-on: ${{ vars.GPUCLUSTER_RUNNER || 'ubuntu-latest' }}
    environment: ${{ inputs.stack }}-preview
    outputs:
      fingerprint: ${{ steps.plan.outputs.fingerprint }}
    env:
      STACK: ${{ inputs.stack }}
      PULUMI_BACKEND_URL: ${{ vars.PULUMI_BACKEND_URL }}
      PULUMI_ACCESS_TOKEN: ${{ secrets.PULUMI_ACCESS_TOKEN }}
      PULUMI_CONFIG_PASSPHRASE: ${{ secrets.PULUMI_CONFIG_PASSPHRASE }}
    steps:
      - uses: actions/checkout@v5
        with: {persist-credentials: false}
      - name: Stop if main has moved
        env:
          GH_TOKEN: ${{ github.token }}
        run: .github/require-newest.sh
      - uses: ./.github/actions/set-up
      - id: plan
        name: Plan
        env:
          REMOVALS: ${{ inputs.removals }}
        run: |
          gpucluster plan --stack "$STACK" --markdown --fail-on removal --allow "$REMOVALS" \
            --save-fingerprint "$RUNNER_TEMP/fingerprint" | tee -a "$GITHUB_STEP_SUMMARY"
          echo "fingerprint=$(cat "$RUNNER_TEMP/fingerprint")" >> "$GITHUB_OUTPUT"
  apply:
    if: needs.plan.outputs.fingerprint != 'none'
    needs: plan
    runs-on: ${{ vars.GPUCLUSTER_RUNNER || 'ubuntu-latest' }}
    # Its reviewers approve the plan in this run's summary.
    environment: ${{ inputs.stack }}
    timeout-minutes: 1440
    env:
      STACK: ${{ inputs.stack }}
      PULUMI_BACKEND_URL: ${{ vars.PULUMI_BACKEND_URL }}
      PULUMI_ACCESS_TOKEN: ${{ secrets.PULUMI_ACCESS_TOKEN }}
      PULUMI_CONFIG_PASSPHRASE: ${{ secrets.PULUMI_CONFIG_PASSPHRASE }}
    steps:
      - uses: actions/checkout@v5
        with: {persist-credentials: false}
      - uses: ./.github/actions/set-up
      - name: Stop if the plan has changed
        env:
          APPROVED: ${{ needs.plan.outputs.fingerprint }}
        run: gpucluster plan --stack "$STACK" --expect "$APPROVED"
      - name: Stop if main has moved
        env:
          GH_TOKEN: ${{ github.token }}
        run: .github/require-newest.sh
      - run: pulumi up --stack "$STACK" --yes --skip-preview --parallel 50 --non-interactive
      - run: gpucluster verify --stack "$STACK"
