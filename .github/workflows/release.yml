# On a tag such as v1.2.3: builds a wheel and an archive for each system, tries both on that system, and publishes them
# as a GitHub release, with checksums and an image.
name: Release

on:
  push:
    tags: ["v[0-9]*"]

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  packages:
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm, macos-15, macos-15-intel, windows-2025]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - name: Refuse a tag that is not the version
        run: grep -q "^version = \"${GITHUB_REF_NAME#v}\"" Cargo.toml
      - uses: PyO3/maturin-action@v1
        env:
          AWS_LC_SYS_PREBUILT_NASM: "1"
        with:
          maturin-version: v1.17.2
          rust-toolchain: "1.95"
          manylinux: "2014"
          args: --out ${{ github.workspace }}/built
      # On Linux the container has left that folder to root.
      - run: mkdir packages && cp built/*.whl packages && packaging/archive packages
      - name: Allow the check its network namespace
        if: runner.os == 'Linux'
        run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - run: packaging/check packages
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.runner }}
          path: packages

  image:
    needs: packages
    strategy:
      matrix:
        include:
          - { runner: ubuntu-24.04, processor: amd64 }
          - { runner: ubuntu-24.04-arm, processor: arm64 }
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    permissions:
      contents: read
      packages: write
    steps:
      - uses: actions/checkout@v5
      - uses: docker/login-action@v3
        with:
          registry: ghcr.io
          username: ${{ github.actor }}
          password: ${{ github.token }}
      - name: Build, try and push
        env:
          PROCESSOR: ${{ matrix.processor }}
        run: |
          image=ghcr.io/${GITHUB_REPOSITORY,,}:${GITHUB_REF_NAME#v}-$PROCESSOR
          docker build --tag "$image" .
          docker run --rm --network none "$image" demo
          docker push "$image"

  publish:
    needs: [packages, image]
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    permissions:
      contents: write
      packages: write
    steps:
      - uses: actions/download-artifact@v5
        with:
          path: packages
          merge-multiple: true
      - uses: docker/login-action@v3
        with:
          registry: ghcr.io
          username: ${{ github.actor }}
          password: ${{ github.token }}
      - name: Join the images under one tag
        run: |
          image=ghcr.io/${GITHUB_REPOSITORY,,}:${GITHUB_REF_NAME#v}
          docker buildx imagetools create --tag "$image" "$image-amd64" "$image-arm64"
      - name: Publish the files
        working-directory: packages
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          sha256sum plantail-* >SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --verify-tag \
            --notes "CHANGELOG.md says what has changed, and how to upgrade." ./*
