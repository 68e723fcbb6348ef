# The check that both pipelines in this folder run. Put your own data and function in its place.
name: sums
dataset:
  path: questions.csv
  fields: {input: question, expected: answer}
target:
  python: "assistant:answer"
checks:
  - id: answer
    scorer: number
    min_pass_rate: 0.9
    # Forty examples can show only a wide margin. A margin of 0.01 takes some hundreds.
    no_worse_than: {margin: 0.1}
