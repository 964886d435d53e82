# Minutes with a debt make sessions. Late payments retract them one by one.
pipeline:
  name: debts
  sources:
    entries: {time: ts}
  steps:
    owing:
      {from: entries, window: {fixed: 1m}, allowed_lateness: 1h, mode: retracting, aggregate: {owed: sum(amount)},
       having: owed > 0}
    spells: {from: owing, window: {session: 2m}, aggregate: {minutes: count(*), most: max(owed)}}
  sinks:
    out: {from: spells}
partitions: {entries: 2}
watermarks: scripted
script:
  - send: {value: {ts: 2026-03-02T12:00:00Z, amount: 1}}
  - send: {value: {ts: 2026-03-02T12:01:00Z, amount: 9}}
  - send: {value: {ts: 2026-03-02T12:02:00Z, amount: 3}}
  - send: {value: {ts: 2026-03-02T12:03:00Z, amount: 4}}
  - watermark: 2026-03-02T12:10:00Z
  - expect:
      out: [{window: &whole {start: 2026-03-02T12:00:59.999Z, end: 2026-03-02T12:05:59.999Z}, value: {minutes: 4, most: 9}}]

  # The bridge is replaced in one bundle, so the session stays the same window.
  - send: {value: {ts: 2026-03-02T12:01:00Z, amount: -1}}
  - expect:
      out:
        - {op: retract, window: *whole}
        - {op: add, window: *whole, pane: {timing: late, index: 1}, value: {minutes: 4, most: 8}}

  # Without the bridge the others only touch.
  - restart
  - send: {value: {ts: 2026-03-02T12:01:00Z, amount: -8}}
  - expect:
      out:
        - {op: retract, window: *whole, value: {most: 8}}
        - op: add
          window: &first {start: 2026-03-02T12:00:59.999Z, end: 2026-03-02T12:02:59.999Z}
          pane: {timing: late, index: 0}
          value: {minutes: 1, most: 1}
        - op: add
          window: &second {start: 2026-03-02T12:02:59.999Z, end: 2026-03-02T12:05:59.999Z}
          pane: {timing: late, index: 0}
          value: {minutes: 2, most: 4}

  - restart
  - send: {value: {ts: 2026-03-02T12:03:00Z, amount: -4}}
  - expect:
      out:
        - {op: retract, window: *second}
        - {op: add, window: {start: 2026-03-02T12:02:59.999Z, end: 2026-03-02T12:04:59.999Z}, value: {minutes: 1, most: 3}}

  - send: {value: {ts: 2026-03-02T12:00:00Z, amount: -1}}
  - expect:
      out: [{op: retract, window: *first}]
  - end
