pipeline: unpaid-orders.yaml
script:
  - clock: 2026-01-01T12:00:00Z
  - send: {source: orders, value: {ts: 2026-01-01T12:00:00Z, id: 1, total: 40}}
  - send: {source: orders, value: {ts: 2026-01-01T12:00:00Z, id: 2, total: 25}}
  - wait: 5m
  - send: {source: payments, value: {ts: 2026-01-01T12:05:00Z, order_id: 1}}
  - wait: 10m
  - expect: {}

  # Nothing more comes, and the clock moves the watermark past the second order's 15 minutes.
  - wait: 10s
  - expect:
      reminders:
        - {op: add, key: {order_id: 2}, window: null, value: {total: 25, ordered_at: 2026-01-01T12:00:00Z}}

  # It had been paid in time after all.
  - wait: 1h
  - send: {source: payments, value: {ts: 2026-01-01T12:14:00Z, order_id: 2}}
  - expect:
      reminders:
        - {op: retract, key: {order_id: 2}, value: {total: 25}}
  - end
