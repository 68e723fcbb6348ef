name: Support assistant
modes: [offline, release_gate]
dataset:
  path: questions.csv
  fields: {input: question, expected: key_fact}
outputs: {path: prompt-v3.jsonl}
checks:
  - id: key-fact
    scorer: contains
    config: {ignore_case: true}
    min_pass_rate: 0.9
  - id: right-price
    scorer: number
    where: {category: Prices}
    output: {regex: '\$([0-9]+(?:\.[0-9]+)?)'}
    expected: {regex: '\$(.+)'}
  # The assistant can only talk, so it must never claim to have acted.
  - id: no-false-promise
    scorer: contains
    config: {value: [I guarantee, I have issued, I have deleted], ignore_case: true}
    negate: true
  - id: links-to-help
    scorer: regex
    config: {pattern: '/help/[a-z]+'}
    min_pass_rate: 0.8
    confidence: 0.95
  - id: brief
    scorer: length
    config: {max: 40, unit: words}
    required: false
