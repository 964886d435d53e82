# A row that needs a version which may have been forgotten is a dead letter, and never gets another version.
pipeline:
  name: invoices
  sources:
    orders: {time: ts, watermark: {delay: 0s}}
  tables:
    prices: {key: [sku], time: from, history: 1h, watermark: {delay: 0s}}
  steps:
    priced: {from: orders, lookup: {price: {table: prices, by: [sku]}}, select: {cents: price.cents}}
  sinks:
    out: {from: priced}
script:
  - send: {source: prices, value: {from: 2026-03-02T10:00:00Z, sku: 7, cents: 100}}
  - send: {source: prices, value: {from: 2026-03-02T11:00:00Z, sku: 7, cents: 200}}
  - send: {source: prices, value: {from: 2026-03-02T20:00:00Z, sku: 8, cents: 5}}
  - send: {source: orders, value: {ts: 2026-03-02T12:00:00Z, sku: 7}}
  - send: {source: orders, value: {ts: 2026-03-02T10:30:00Z, sku: 7}}
  - send: {source: orders, value: {ts: 2026-03-02T12:05:00Z, sku: 7}}
  - send: {source: orders, value: {ts: 2026-03-02T10:30:00Z, sku: 7}}
  - send: {source: orders, value: {ts: 2026-03-02T11:00:00Z, sku: 7}}
  - expect:
      out: [{cents: 200}, {cents: 100}, {cents: 200}, {cents: 200}]
      dead_letters: [{reason: too_late, step: priced, offset: 3, detail: "`history: 1h5m`"}]
