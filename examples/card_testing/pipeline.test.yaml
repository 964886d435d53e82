pipeline: pipeline.yaml
partitions: {payments: 2}
script:
  - send: {value: {ts: 2026-01-01T12:00:00Z, card: stolen, amount: 0.50}}
  - send: {value: {ts: 2026-01-01T12:00:00Z, card: honest, amount: 0.80}}
  - restart
  - expect: {}
  - send: {value: {ts: 2026-01-01T12:00:40Z, card: stolen, amount: 899.99}, partition: 1}
  - expect:
      alerts: [{card: stolen, small: 0.50, large: 899.99, at: 2026-01-01T12:00:40Z}]

  # More than a minute lies between these two.
  - send: {value: {ts: 2026-01-01T12:01:10Z, card: honest, amount: 650}}
  - expect: {}

  # The small payment is read after the large one that followed it.
  - send: {value: {ts: 2026-01-01T12:01:20Z, card: copied, amount: 700}}
  - send: {value: {ts: 2026-01-01T12:01:05Z, card: copied, amount: 0.10}, partition: 1}
  - expect:
      alerts: [{card: copied, small: 0.10, large: 700}]

  - send: {value: {ts: 2026-01-01T12:01:30Z, card: stolen, amount: lots}}
  - expect:
      dead_letters: [{reason: expression, step: suspects, detail: "`card_testing` failed: `amount` is no number"}]
  - end
