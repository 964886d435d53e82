# A late record fills an empty window, or makes a key's silence known afterwards. Either way the end is as in a batch.
pipeline:
  name: pulses
  sources:
    beats: {time: ts}
  steps:
    minutes:
      {from: beats, key: [host], window: {fixed: 1m}, emit_empty: 2m, allowed_lateness: 1h, mode: retracting,
       aggregate: {beats: count(*), load: max(load)}}
  sinks:
    out: {from: minutes}
watermarks: scripted
script:
  - send: {value: {ts: 2026-03-02T12:00:00Z, host: a, load: 3}}
  - watermark: 2026-03-02T12:02:00Z
  - expect:
      out:
        - {window: {start: 2026-03-02T12:00:00Z}, value: {beats: 1, load: 3}}
        - {window: {start: 2026-03-02T12:01:00Z}, pane: {timing: on_time, index: 0}, value: {beats: 0, load: null}}
  - restart
  - watermark: 2026-03-02T12:10:00Z
  - expect:
      out: [{window: {start: 2026-03-02T12:02:00Z}, value: {beats: 0}}]   # it starts just 2m after the record

  - send: {value: {ts: 2026-03-02T12:01:59Z, host: a, load: 5}}
  - expect:
      out:
        - {op: retract, window: {start: 2026-03-02T12:01:00Z}, value: {beats: 0}}
        - {op: add, window: {start: 2026-03-02T12:01:00Z}, pane: {timing: late, index: 1}, value: {beats: 1, load: 5}}
        - {op: add, window: {start: 2026-03-02T12:03:00Z}, pane: {timing: late, index: 0}, value: {beats: 0}}

  - send: {value: {ts: 2026-03-02T12:08:30Z, host: b, load: 1}}
  - expect:
      out:
        - {key: {host: b}, window: {start: 2026-03-02T12:08:00Z}, pane: {timing: late}, value: {beats: 1}}
        - {key: {host: b}, window: {start: 2026-03-02T12:09:00Z}, pane: {timing: late}, value: {beats: 0}}
  - end
  - expect:
      out: [{key: {host: b}, window: {start: 2026-03-02T12:10:00Z}, pane: {timing: on_time}, value: {beats: 0}}]
