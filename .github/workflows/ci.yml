name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  test:
    runs-on: ubuntu-latest
    container: debian:12
    timeout-minutes: 60
    steps:
      # Without git, the checkout would be a plain folder.
      - name: Install git
        run: apt-get update -qq && apt-get install -qq -y ca-certificates git
      - uses: actions/checkout@v4
      - name: Trust the checkout
        run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - uses: actions/cache@v4
        with:
          path: ~/.cache/ccache
          key: ccache-${{ github.sha }}
          restore-keys: ccache-
      - name: Build, test and lint
        run: .ci/run
      - name: Show the skipped tests
        if: always()
        run: |
          skipped=build/Testing/Temporary/LastTestsDisabled.log
          if [ -f $skipped ]; then sed 's/^[0-9]*:/::warning title=Skipped test::/' $skipped; fi
      - name: Package
        run: ./dev package
      - uses: actions/upload-artifact@v4
        with:
          name: loopmap-linux-x64
          path: dist/
