pipeline: pipeline.yaml
partitions: {trades: 2}
script:
  - send: {value: {ts: 2026-01-01T12:00:10Z, symbol: TIDE, price: 10.50, shares: 100}}
  - restart
  - send: {value: {ts: 2026-01-01T12:01:10Z, symbol: TIDE, price: 11, shares: 300}, partition: 1}

  # A trade that the aggregate refuses is not counted either, in any of its windows.
  - send: {value: {ts: 2026-01-01T12:01:02Z, symbol: TIDE, price: 11, shares: -5}}
  - expect:
      dead_letters:
        - {reason: expression, step: prices, detail: "`weighted_mean` failed: the weight must be"}

  - end
  - expect:
      out:
        - {window_end: 2026-01-01T12:01:00Z, trades: 1, price: 10.50}
        - {window_end: 2026-01-01T12:02:00Z, trades: 2, price: 10.875}
        - {window_end: 2026-01-01T12:03:00Z, trades: 1, price: 11}
