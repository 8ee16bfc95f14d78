# Checks every kernel on the emulator, with no GPU. Copy it to .github/workflows/.
name: Pull request

on:
  pull_request:

permissions:
  contents: read

concurrency:
  group: pull-request-${{ github.ref }}
  cancel-in-progress: true

jobs:
  emu:
    runs-on: ubuntu-latest
    container: debian:12
    timeout-minutes: 45
    steps:
      - run: apt-get update && apt-get install -y --no-install-recommends ca-certificates git
      - uses: actions/checkout@v4
      - name: Build and check
        # Failures (1) and errors (3) are left to the gate, because they may be waived.
        run: tools/run check --device emu --profile standard --report out || test -f out/report.json
      - name: Gate
        run: build/bin/warpcheck gate out/report.json --waivers ci/waivers.toml
      - name: Summarise
        if: always() && hashFiles('out/summary.md') != ''
        run: cat out/summary.md >> "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: warpcheck-emu
          path: out
