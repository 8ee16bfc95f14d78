# Checks every kernel on a GPU each night. Copy it to .github/workflows/. It needs a self-hosted
# runner with a GPU, and never runs a pull request's code there.
name: Nightly

on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: nightly

jobs:
  gpu:
    runs-on: [self-hosted, linux, "${{ vars.WARPCHECK_RUNNER || 'gpu' }}"]
    timeout-minutes: 150
    steps:
      - uses: actions/checkout@v4
      - name: Build
        run: tools/run list
      - name: Check and gate
        # The corpus and the baseline lie outside the checkout, which each run cleans.
        run: WARPCHECK_STATE="$HOME/.local/state/warpcheck/$GITHUB_REPOSITORY" ci/nightly out
      - name: Summarise
        if: always() && hashFiles('out/gate.txt') != ''
        run: (cat out/summary.md && printf '\n## Gate\n\n' && sed 's/^/    /' out/gate.txt) >> "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: warpcheck-gpu
          path: out
      - name: Test on every GPU
        run: |
          cmake --build build
          ci/gpu-resources > build/gpus.json
          ctest --test-dir build -L gpu -j "$(nproc)" --no-tests=error --output-on-failure \
            --resource-spec-file "$PWD/build/gpus.json"
