# Add to .gitlab-ci.yml. Secrets that the suite file names are masked CI/CD variables.
.evalbook:
  image: python:3.15
  before_script:
    - pip install "${EVALBOOK_PACKAGE:?Set this variable to the path or git+https address of EvalBook}"

evalbook-main:
  extends: .evalbook
  rules:
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
  script:
    # With no baseline, no_worse_than is inconclusive, which is exit code 4.
    - |
      evalbook run suite.yaml --label main --subject "commit=$CI_COMMIT_SHA" \
        --html reports/report.html --bundle reports/bundle.zip || [ $? -eq 4 ]
  artifacts:
    when: always
    paths: [reports/]

evalbook:
  extends: .evalbook
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  script:
    - |
      curl --fail --location --create-dirs --output main/bundle.zip \
        --header "Authorization: Bearer ${GITLAB_READ_TOKEN:?Set this to a token with the read_api scope}" \
        "$CI_API_V4_URL/projects/$CI_PROJECT_ID/jobs/artifacts/$CI_DEFAULT_BRANCH/raw/reports/bundle.zip?job=evalbook-main"
    - |
      evalbook run suite.yaml --baseline main/bundle.zip --subject "commit=$CI_COMMIT_SHA" \
        --junit reports/junit.xml --markdown reports/summary.md --html reports/report.html \
        --bundle reports/bundle.zip
  artifacts:
    when: always
    expose_as: EvalBook report
    paths: [reports/]
    reports:
      junit: reports/junit.xml
