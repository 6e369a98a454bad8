name: Release

on:
  push:
    tags: ["v*"]

permissions: {}

jobs:
  version:
    name: Check the tag
    runs-on: ubuntu-24.04
    timeout-minutes: 5
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - name: Compare it with deno.json
        run: |
          expected=v$(jq -r .version deno.json)
          if [ "$GITHUB_REF_NAME" != "$expected" ]; then
            echo "::error::Cannot release $GITHUB_REF_NAME: deno.json says $expected"
            exit 1
          fi

  build:
    name: Build and test
    needs: version
    permissions:
      contents: read
    uses: ./.github/workflows/test.yml

  publish:
    name: Attach the binaries
    needs: build
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    # The only job that can write, and it runs none of the project's code.
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v8
        with:
          merge-multiple: true
      - run: sha256sum claude-quota-guard-* > SHA256SUMS
      - name: Create the release, or add to it
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: |
          if gh release view "$GITHUB_REF_NAME" > /dev/null 2>&1; then
            gh release upload "$GITHUB_REF_NAME" --clobber claude-quota-guard-* SHA256SUMS
          else
            gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes claude-quota-guard-* SHA256SUMS
          fi
