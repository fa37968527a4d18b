name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ci-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  check:
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    # .ci/run wants root on Debian. Its fault run makes network namespaces and mounts, which takes
    # the privilege.
    container:
      image: rust:1.95-bookworm
      options: --privileged --init --shm-size 1g --ulimit nofile=1048576
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      # The checkout belongs to the runner's user, and Go asks git about it.
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - uses: actions/setup-go@v6
        with:
          go-version-file: interop/go/go.mod
          cache-dependency-path: interop/go/go.sum
      - run: .ci/run
