repos:
  - repo: local
    hooks:
      - id: testgen-lint
        name: testgen lint
        entry: uv run testgen lint
        language: system
        always_run: true
        pass_filenames: false
