# A tombstone deletes what came under its message key, from its timestamp on, whatever the table's own key is.
pipeline:
  name: invoices
  sources:
    orders: {time: ts, watermark: {delay: 1d}}
  tables:
    prices: {key: [sku], watermark: {delay: 0s}}
  steps:
    priced: {from: orders, lookup: {price: {table: prices, by: [sku]}}, select: {id: id, cents: price.cents}}
  sinks:
    out: {from: priced}
partitions: {orders: 3}
script:
  - send: {source: prices, key: row-1, timestamp: 2026-03-02T12:00:00Z, value: {sku: 7, cents: 100}}
  - send: {source: prices, key: row-1, timestamp: 2026-03-02T12:10:00Z, value: null}
  - restart
  - send: {source: prices, key: row-1, timestamp: 2026-03-02T12:20:00Z, value: {sku: 7, cents: 300}}
  # The row has moved to another message key, so the old one's tombstone no longer concerns it.
  - send: {source: prices, key: row-2, timestamp: 2026-03-02T12:30:00Z, value: {sku: 7, cents: 400}}
  - send: {source: prices, key: row-1, timestamp: 2026-03-02T12:40:00Z, value: null}
  - send: {source: prices, key: row-3, timestamp: 2026-03-02T12:50:00Z, value: {cents: 1}}
  - expect:
      dead_letters: [{reason: malformed, step: priced, offset: 5, detail: "lacks a field of the table's `key`"}]
  - send: {source: orders, value: {ts: 2026-03-02T11:00:00Z, id: before-the-first, sku: 7}}
  - send: {source: orders, value: {ts: 2026-03-02T12:09:59.999Z, id: just-before, sku: 7}}
  - send: {source: orders, value: {ts: 2026-03-02T12:10:00Z, id: deleted, sku: 7}}
  - send: {source: orders, value: {ts: 2026-03-02T12:20:00Z, id: back, sku: 7}}
  - send: {source: orders, value: {ts: 2026-03-02T12:45:00Z, id: moved, sku: 7}}
  - send: {source: orders, value: {ts: 2026-03-02T12:50:00Z, id: waits, sku: 7}}
  - expect:
      out:
        - {id: before-the-first, cents: 100}
        - {id: just-before, cents: 100}
        - {id: deleted, cents: null}
        - {id: back, cents: 300}
        - {id: moved, cents: 400}
  - end
  - expect:
      out: [{id: waits, cents: 400}]
