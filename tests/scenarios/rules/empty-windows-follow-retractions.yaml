# When the row that a silence followed is retracted, so are the empty panes. A window that empties counts 0 if an
# earlier row still reaches it.
pipeline:
  name: debts
  sources:
    entries: {time: ts}
  steps:
    owing:
      {from: entries, window: {fixed: 1m}, allowed_lateness: 1h, mode: retracting, aggregate: {owed: sum(amount)},
       having: owed > 0}
    counted: {from: owing, window: {fixed: 1m}, emit_empty: 1m, aggregate: {minutes: count(*), owed: sum(owed)}}
  sinks:
    out: {from: counted}
watermarks: scripted
script:
  - send: {value: {ts: 2026-03-02T12:00:00Z, amount: 5}}
  - send: {value: {ts: 2026-03-02T12:01:00Z, amount: 7}}
  - watermark: 2026-03-02T12:10:00Z
  - expect:
      out:
        - {window: {start: 2026-03-02T12:00:00Z}, value: {minutes: 1, owed: 5}}
        - {window: {start: 2026-03-02T12:01:00Z}, value: {minutes: 1, owed: 7}}
        - {window: {start: 2026-03-02T12:02:00Z}, value: {minutes: 0, owed: null}}
  - restart
  - send: {value: {ts: 2026-03-02T12:01:30Z, amount: -7}}
  - expect:
      out:
        - {op: retract, window: {start: 2026-03-02T12:01:00Z}}
        - {op: add, window: {start: 2026-03-02T12:01:00Z}, value: {minutes: 0, owed: null}}
        - {op: retract, window: {start: 2026-03-02T12:02:00Z}}
  - send: {value: {ts: 2026-03-02T12:00:30Z, amount: -5}}
  - expect:
      out:
        - {op: retract, window: {start: 2026-03-02T12:00:00Z}}
        - {op: retract, window: {start: 2026-03-02T12:01:00Z}}
  - end
