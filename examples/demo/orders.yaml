# The columns main, vouchers and fixed hold the outputs of three versions of a checkout assistant.
name: Order totals
modes: [offline, release_gate]
dataset:
  path: orders.csv
  fields: {input: question, expected: total}
checks:
  - id: total
    scorer: number
    output: {regex: '\$([0-9]+(?:\.[0-9]+)?)'}
    min_pass_rate: 0.9
