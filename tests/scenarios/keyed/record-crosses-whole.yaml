# After a dedup's shuffle, a row still has its record's fields, key, headers and place, and columns keep their types.
pipeline:
  name: hooks
  sources:
    calls: {time: ts}
  steps:
    stamped: {from: calls, key: {due: _time + INTERVAL '1 hour'}}
    fresh: {from: stamped, dedup: {by: [id, kind], within: 1m}}
    shown:
      from: fresh
      select: {all: "_key || _headers.via || _topic || _source || _partition || _offset || a.b", left: due - _time > INTERVAL '59 minutes'}
  sinks:
    out: {from: shown}
partitions: {calls: 2}
script:
  - send: {partition: 1, key: K, headers: {via: H}, value: {ts: 2026-03-02T12:00:00Z, id: 1, kind: x, a: {b: B}}}
  - send: {partition: 0, key: L, value: {ts: 2026-03-02T12:01:00Z, id: 1.0, kind: x}}
  - expect:
      out: [{all: KHcallscalls10B, left: true, due: 2026-03-02T13:00:00Z}]
  # An id with a null part is never a duplicate, and so never too late.
  - send: {value: {ts: 2026-03-02T09:00:00Z, id: 1}}
  - send: {value: {ts: 2026-03-02T09:00:00Z, id: 1}}
  - expect:
      out: [{left: true}, {left: true}]
