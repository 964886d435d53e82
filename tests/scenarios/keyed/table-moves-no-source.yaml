# An idle table follows the rows, but idle rows never follow a table, whose times can be far ahead of theirs.
pipeline:
  name: invoices
  sources:
    orders: {time: ts}
  tables:
    customers: {key: [id]}
  steps:
    hourly:
      from: orders
      lookup: {customer: {table: customers, by: [id]}}
      key: [customer.name]
      window: {fixed: 1h}
      aggregate: {n: count(*)}
  sinks:
    out: {from: hourly}
script:
  - send: {source: customers, value: {id: 1, name: Ann}}
  - send: {source: orders, value: {ts: 2026-03-02T12:00:00Z, id: 1}}
  - wait: 1m
  - send: {source: orders, value: {ts: 2026-03-02T12:01:00Z, id: 1}}
  - expect: {}
  - send: {source: orders, value: {ts: 2026-03-02T13:01:00Z, id: 2}}
  - expect:
      out: [{key: {name: Ann}, value: {n: 2}}]
