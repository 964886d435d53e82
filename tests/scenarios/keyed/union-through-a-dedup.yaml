# Rows of two shapes meet in a dedup. A name is a column of one and a field of the other, and null where it is neither.
pipeline:
  name: payments
  sources:
    new: {time: ts}
    old: {time: ts}
  steps:
    renamed: {from: old, select: {id: ref, cents: amount * 100}}
    fresh: {from: [new, renamed], dedup: {by: [id], within: 1m}, select: {id: id, cents: cents, amount: amount}}
  sinks:
    out: {from: fresh}
script:
  - send: {source: old, value: {ts: 2026-03-02T12:00:00Z, ref: 1, amount: 2}}
  - send: {source: new, value: {ts: 2026-03-02T12:00:00Z, id: 1, cents: 200}}
  - send: {source: new, value: {ts: 2026-03-02T12:00:00Z, id: 2, cents: 300, amount: 3}}
  - expect:
      out:
        - {id: 1, cents: 200, amount: null}
        - {id: 2, cents: 300, amount: 3}
