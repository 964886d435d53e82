# Empty windows keep their calendar, and an empty one sets off no early pane.
pipeline:
  name: shops
  sources:
    sales: {time: ts}
  steps:
    days: {from: sales, window: {calendar: {unit: day, zone: Europe/Berlin}}, emit_empty: 2d, aggregate: {n: count(*)}}
    recent:
      {from: sales, window: {sliding: {size: 2m, every: 1m}}, emit_empty: 1m, trigger: {watermark: {early: {count: 1}}},
       on_time: if_changed, aggregate: {n: count(*)}}
  sinks:
    by_day: {from: days}
    sliding: {from: recent}
watermarks: scripted
script:
  - send: {value: {ts: 2026-03-28T12:00:30Z}}
  - watermark: 2026-03-28T12:02:30Z
  - expect:
      sliding:
        - {window: {start: 2026-03-28T11:59:00Z}, pane: {timing: early}, value: {n: 1}}
        - {window: {start: 2026-03-28T12:00:00Z}, pane: {timing: early}, value: {n: 1}}
  - end
  - expect:
      sliding: [{window: {start: 2026-03-28T12:01:00Z}, pane: {timing: on_time}, value: {n: 0}}]
      by_day:
        - {window: {start: 2026-03-27T23:00:00Z, end: 2026-03-28T23:00:00Z}, value: {n: 1}}
        - {window: {start: 2026-03-28T23:00:00Z, end: 2026-03-29T22:00:00Z}, value: {n: 0}}
        - {window: {start: 2026-03-29T22:00:00Z, end: 2026-03-30T22:00:00Z}, value: {n: 0}}
