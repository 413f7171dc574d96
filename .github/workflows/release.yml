# A tag vX.Y.Z gives a draft release, with an archive for each platform and the krew manifest.
name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  archive:
    strategy:
      matrix:
        # Each builds for itself, so that the binary can be run.
        runner: [ubuntu-24.04, ubuntu-24.04-arm, macos-15, macos-15-intel, windows-2025]
    runs-on: ${{ matrix.runner }}
    # The older Debian keeps the needed glibc low, whichever runners there are.
    container: ${{ startsWith(matrix.runner, 'ubuntu') && 'rust:1-bullseye' || '' }}
    steps:
      - run: git config --global core.autocrlf false
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: rustup toolchain install stable --profile minimal --no-self-update && rustup default stable
      - run: cargo xtask dist --out dist --tag "$GITHUB_REF_NAME"
      - name: Run the packed binary outside the checkout
        run: |
          folder=$(mktemp -d)
          tar -xzf dist/*.tar.gz -C "$folder"
          cd "$folder"
          HOME="$folder" ./quarterdeck plan --demo
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.runner }}
          path: dist/*.tar.gz*
          if-no-files-found: error

  publish:
    needs: archive
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v5
        with:
          path: dist
          merge-multiple: true
      - run: rustup toolchain install stable --profile minimal --no-self-update && rustup default stable
      - name: Write the krew manifest
        run: |
          home="$GITHUB_SERVER_URL/$GITHUB_REPOSITORY"
          cargo xtask dist --out dist --manifest-only --homepage "$home" --url "$home/releases/download/$GITHUB_REF_NAME"
      - run: gh release create "$GITHUB_REF_NAME" dist/* --draft --verify-tag --generate-notes
        env:
          GH_TOKEN: ${{ github.token }}
