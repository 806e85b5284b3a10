name: CI

on: [push, pull_request]

permissions:
  contents: read

jobs:
  ci:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    strategy:
      matrix:
        include:
          - { python: "3.11", constraints: "" }
          - { python: "3.13", constraints: "" }
          - { python: "3.11", constraints: .ci/oldest.txt }
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - run: bash .ci/run
        env:
          PIP_CONSTRAINT: ${{ matrix.constraints }}
