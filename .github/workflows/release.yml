# A tag such as v0.1.0 makes a draft release with the binaries. A run by hand only builds them.
name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  build:
    strategy:
      fail-fast: false
      matrix:
        # A binary needs a glibc as new as the one it was built with, so Linux is an old one.
        include:
          - { runner: ubuntu-22.04, target: x86_64-unknown-linux-gnu }
          - { runner: ubuntu-22.04-arm, target: aarch64-unknown-linux-gnu }
          - { runner: macos-15-intel, target: x86_64-apple-darwin }
          - { runner: macos-15, target: aarch64-apple-darwin }
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    env:
      CARGO_PROFILE_RELEASE_STRIP: symbols
      RUSTUP_TOOLCHAIN: "1.95"
      TARGET: ${{ matrix.target }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - run: cargo build --release --locked --package klamm-cli --target "$TARGET"
      - name: Run the demo
        run: |
          "target/$TARGET/release/klamm" demo --once --port 0
      - name: Check that the tag is the binary's version
        if: github.ref_type == 'tag'
        run: test "$("target/$TARGET/release/klamm" --version)" = "klamm ${GITHUB_REF_NAME#v}"
      - run: tar -czf "klamm-$TARGET.tar.gz" LICENSE README.md -C "target/$TARGET/release" klamm
      - uses: actions/upload-artifact@v4
        with:
          name: klamm-${{ matrix.target }}
          path: klamm-${{ matrix.target }}.tar.gz
          if-no-files-found: error

  draft:
    if: github.event_name == 'push'
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v5
        with:
          merge-multiple: true
      - run: sha256sum klamm-*.tar.gz >SHA256SUMS
      - run: gh release create "$GITHUB_REF_NAME" --draft --verify-tag klamm-*.tar.gz SHA256SUMS
        env:
          GH_REPO: ${{ github.repository }}
          GH_TOKEN: ${{ github.token }}
