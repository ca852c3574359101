name: testgen lint
description: Fail on unmarked GPU tests and on tests that run nowhere, with annotations on the pull request.

inputs:
  gpu-select:
    description: The GPU job's -m expression. Leave it out if the project has lanes, or no selecting mark.
    default: ""
  args:
    description: Further arguments of `testgen lint`, separated by white space, such as paths or --strict.
    default: ""
  working-directory:
    description: The folder to run in.
    default: .
  python-version:
    description: The Python that testgen runs on, and so assumes. The job's own Python is left alone.
    default: "3.12"

runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@v5
      with:
        python-version: ${{ inputs.python-version }}
        update-environment: false
    - uses: actions/cache@v4
      with:
        path: ${{ runner.temp }}/testgen-cache
        key: testgen-${{ runner.os }}-${{ inputs.python-version }}-${{ github.sha }}
        restore-keys: testgen-${{ runner.os }}-${{ inputs.python-version }}-
    - name: Install testgen
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
      run: |
        "$PYTHON" -m venv "$RUNNER_TEMP/testgen"
        "$RUNNER_TEMP/testgen/bin/python" -m pip install --quiet --no-compile "$GITHUB_ACTION_PATH"
    - name: Lint
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        GPU_SELECT: ${{ inputs.gpu-select }}
        ARGS: ${{ inputs.args }}
      run: |
        set -f
        export TESTGEN_CACHE_DIR="$RUNNER_TEMP/testgen-cache"
        "$RUNNER_TEMP/testgen/bin/testgen" lint --format github ${GPU_SELECT:+--gpu-select "$GPU_SELECT"} $ARGS
