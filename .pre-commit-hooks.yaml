- id: testgen-lint
  name: testgen lint
  description: Find unmarked GPU tests, and tests that run nowhere.
  entry: testgen lint
  language: python
  # A change to a helper, a conftest or the settings, or a deletion, can break a test in a file that did not change.
  always_run: true
  pass_filenames: false
  stages: [pre-commit, pre-merge-commit, pre-push, manual]
  minimum_pre_commit_version: "3.2.0"
