name: Build and test

on:
  push:
    # A release's tag comes here through release.yml.
    branches: ["**"]
  pull_request:
  workflow_call:

permissions: {}

jobs:
  build:
    name: ${{ matrix.platform }}
    strategy:
      fail-fast: false
      matrix:
        # Native runners, so that each binary is tested on the platform that it is for.
        include:
          # The Linux tests need Debian's tools, and root to make namespaces for cron and systemd.
          - platform: linux-x64
            runner: ubuntu-24.04
            container: { image: "node:24-bookworm", options: --privileged --init }
          - platform: linux-arm64
            runner: ubuntu-24.04-arm
            container: { image: "node:24-bookworm", options: --privileged --init }
          - { platform: macos-arm64, runner: macos-15 }
          - { platform: macos-x64, runner: macos-26-intel }
    # GitHub is retiring its Intel Macs. Without one, a release goes out and lacks only that binary.
    continue-on-error: ${{ matrix.platform == 'macos-x64' }}
    runs-on: ${{ matrix.runner }}
    container: ${{ matrix.container }}
    timeout-minutes: 60
    permissions:
      contents: read
    env:
      # Fail, and never fall back to the packed form.
      CLAUDE_GUARD_BUILD: compiled
      ASSET: claude-quota-guard-${{ matrix.platform }}
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: denoland/setup-deno@v2
        with:
          deno-version: 2.9.6
      - name: Install and require the test tools
        if: runner.os == 'Linux'
        run: |
          .ci/install-tools
          echo CLAUDE_GUARD_TEST_TOOLS=required >> "$GITHUB_ENV"
      - run: deno install --frozen
      - run: deno task check
      # This task builds first, so the file that it tests is the file that is released.
      - run: deno task test
      - name: Test on the stand-in for a Mac
        if: matrix.platform == 'linux-arm64'
        run: deno task test:mac
      - name: Test with the real Claude Code
        if: runner.os == 'Linux'
        # Not through its task, which would build again.
        run: deno run -A scripts/test_claude.ts
      - run: cp dist/claude-quota-guard "$ASSET"
      - uses: actions/upload-artifact@v7
        with:
          name: ${{ env.ASSET }}
          path: ${{ env.ASSET }}
          if-no-files-found: error
          retention-days: 7
