# Add to .gitlab-ci.yml, and set TESTGEN_URL to the repository that you got testgen from.
# The job fails on an unmarked GPU test, and the merge request lists each finding as a test result.
testgen-lint:
  image: python:3.12
  variables:
    TESTGEN_CACHE_DIR: $CI_PROJECT_DIR/.cache/testgen
  cache:
    key: testgen
    paths: [.cache/testgen]
    when: always
  before_script:
    - pip install "git+$TESTGEN_URL"
  script:
    - testgen lint --format junit > testgen.xml || true
    - testgen lint
  artifacts:
    when: always
    reports:
      junit: testgen.xml
