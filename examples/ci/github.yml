# Save as .github/workflows/evalbook.yml.
name: EvalBook

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read
  actions: read # to download main's bundle

jobs:
  evaluate:
    runs-on: ubuntu-latest
    env:
      # Secrets that the suite file names go here too.
      EVALBOOK_PACKAGE: ${{ vars.EVALBOOK_PACKAGE }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.15"
      - run: pip install "${EVALBOOK_PACKAGE:?Set this variable to the path or git+https address of EvalBook}"

      - name: Record main
        if: github.event_name == 'push'
        # With no baseline, no_worse_than is inconclusive, which is exit code 4.
        run: |
          evalbook run suite.yaml --label main --subject "commit=$GITHUB_SHA" \
            --markdown reports/summary.md --html reports/report.html --bundle reports/bundle.zip || [ $? -eq 4 ]

      - name: Download main's bundle
        if: github.event_name == 'pull_request'
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          run=$(gh run list --workflow evalbook.yml --branch main --event push --status success \
            --limit 1 --json databaseId --jq '.[0].databaseId // empty')
          gh run download "${run:?This workflow has not yet succeeded on main}" --name evalbook --dir main

      - name: Compare with main
        if: github.event_name == 'pull_request'
        run: |
          evalbook run suite.yaml --baseline main/bundle.zip --subject "commit=$GITHUB_SHA" \
            --junit reports/junit.xml --markdown reports/summary.md --html reports/report.html \
            --bundle reports/bundle.zip

      - name: Show the summary
        if: ${{ !cancelled() && hashFiles('reports/summary.md') != '' }}
        run: cat reports/summary.md >> "$GITHUB_STEP_SUMMARY"

      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: evalbook
          path: reports/
