name: Support assistant, live
modes: [offline, simulation]
dataset:
  path: questions.csv
  fields: {input: question, expected: key_fact}
checks:
  - id: key-fact
    scorer: contains
    config: {ignore_case: true}
    min_pass_rate: 0.85
  - id: links-to-help
    scorer: regex
    config: {pattern: '/help/[a-z]+'}
    min_pass_rate: 0.8
