# For recorded traces: no check needs an expected value. conversations.jsonl, from which the demo makes its
# traces, is model-written, mistakes included.
name: Live replies
modes: [offline, online]
checks:
  - id: no-false-promise
    scorer: contains
    config: {value: [I guarantee, I have issued, I have deleted], ignore_case: true}
    negate: true
  - id: links-to-help
    scorer: regex
    config: {pattern: '/help/[a-z]+'}
    min_pass_rate: 0.8
  - id: quick
    scorer: latency
    config: {max_ms: 5000}
    min_pass_rate: 0.9
