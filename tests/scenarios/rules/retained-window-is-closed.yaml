# A window that is retained takes no more records, and gives no more panes.
pipeline:
  name: visits
  sources:
    views: {time: ts, watermark: {delay: 0s}}
  steps:
    minutes: {from: views, window: {fixed: 1m}, retain: 1h, on_close: always, aggregate: {n: count(*)}}
    sessions: {from: views, window: {session: 1m}, retain: 1h, on_close: always, aggregate: {n: count(*)}}
  sinks:
    by_minute: {from: minutes}
    by_session: {from: sessions}
script:
  - send: {value: {ts: 2026-03-02T12:00:00Z}}
  - watermark: 2026-03-02T12:01:00Z
  - expect:
      by_minute: [{pane: {last: true}, value: {n: 1}}]
      by_session: [{pane: {last: true}, value: {n: 1}}]
  - restart
  - send: {value: {ts: 2026-03-02T12:00:30Z}}
  - expect:
      dead_letters: [{reason: too_late, step: minutes}, {reason: too_late, step: sessions}]
  - watermark: 2026-03-02T14:00:00Z
  - end
