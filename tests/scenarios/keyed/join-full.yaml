# Both ends of a range count. Without `select`, a row has an object for each side, or null.
pipeline:
  name: calls
  sources:
    asked: {time: ts, watermark: {delay: 0s}}
    answered: {time: ts, watermark: {delay: 0s}}
  steps:
    paired: {join: {left: asked, right: answered, key: [id], kind: full, before: 1m, after: 5m}}
  sinks:
    out: {from: paired}
script:
  - send: {source: answered, value: {ts: 2026-03-02T11:58:59.999Z, id: 1, n: too-early}}
  - send: {source: answered, value: {ts: 2026-03-02T11:59:00Z, id: 1, n: first}}
  - send: {source: asked, value: {ts: 2026-03-02T12:00:00Z, id: 1}}
  - expect:
      out: [{asked: {id: 1}, answered: {n: first}}]
  - send: {source: asked, value: {ts: 2026-03-02T12:00:00Z, id: null}}
  - send: {source: asked, value: {ts: 2026-03-02T12:00:00Z, id: 2}}
  - restart
  - send: {source: answered, value: {ts: 2026-03-02T12:05:00Z, id: 1, n: last}}
  - expect:
      out:
        - {asked: {id: 1}, answered: {n: last}}
        - {asked: null, answered: {n: too-early}}
  - watermark: 2026-03-02T12:05:00Z
  - expect: {}
  - watermark: 2026-03-02T12:05:30Z
  - expect:
      out:
        - {asked: {id: null}, answered: null}
        - {asked: {id: 2}, answered: null}
  # It is within its own range, but its partner has left unmatched, and nothing can take that back.
  - send: {source: answered, value: {ts: 2026-03-02T12:04:50Z, id: 2}}
  - send: {source: answered, value: {ts: 2026-03-02T12:04:00Z, id: 3}}
  - expect:
      dead_letters:
        - {reason: too_late, step: paired, offset: 3, detail: "`mode: retracting`"}
        - {reason: too_late, step: paired, offset: 4, detail: "`allowed_lateness: 30s`"}
  - end
