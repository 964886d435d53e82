# A session splits, and its second part grows. Whichever part fires first retracts the old pane, and until then the
# next step's window stays open for that.
pipeline:
  name: debts
  sources:
    entries: {time: ts}
  steps:
    owing:
      {from: entries, window: {fixed: 1m}, trigger: {repeat: {count: 1}}, on_time: if_changed, mode: retracting,
       aggregate: {owed: sum(amount)}, having: owed > 0}
    spells: {from: owing, window: {session: 2m}, trigger: {repeat: {count: 3}}, aggregate: {minutes: count(*)}}
    ended: {from: spells, window: {fixed: 1m}, aggregate: {minutes: sum(minutes)}}
  sinks:
    out: {from: spells}
    by_end: {from: ended}
watermarks: scripted
script:
  - send: {value: {ts: 2026-03-02T12:00:00Z, amount: 1}}
  - send: {value: {ts: 2026-03-02T12:01:00Z, amount: 1}}
  - send: {value: {ts: 2026-03-02T12:02:00Z, amount: 1}}
  - expect:
      out: [{window: &whole {end: 2026-03-02T12:04:59.999Z}, value: {minutes: 3}}]
  - send: {value: {ts: 2026-03-02T12:01:00Z, amount: -1}}    # it splits
  - send: {value: {ts: 2026-03-02T12:00:00Z, amount: -1}}    # the first part vanishes
  - send: {value: {ts: 2026-03-02T12:03:00Z, amount: 1}}     # the second now ends at 12:05:59.999
  - restart
  - watermark: 2026-03-02T12:05:30Z
  - expect: {}
  - watermark: 2026-03-02T12:06:00Z
  - expect:
      out:
        - {op: retract, window: *whole}
        - {op: add, window: {start: 2026-03-02T12:02:59.999Z, end: 2026-03-02T12:05:59.999Z}, value: {minutes: 2}}
      by_end: [{window: {end: 2026-03-02T12:06:00Z}, value: {minutes: 2}}]
  - end
