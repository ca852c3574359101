# Copy to .github/workflows/. The check fails on an unmarked GPU test, and needs neither a GPU nor your dependencies.
name: GPU marks

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

jobs:
  testgen:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: OWNER/pytest-testgen@v0.1.0 # the repository that you got testgen from
        with:
          gpu-select: gpu # leave this out once you have lanes
