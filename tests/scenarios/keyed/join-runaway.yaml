# A row with too many matches is a dead letter that names its key, and gives no pair.
pipeline:
  name: visits
  sources:
    views: {time: ts}
    clicks: {time: ts}
  steps:
    paired: {join: {left: views, right: clicks, key: [user], max_matches: 2}, select: {user: views.user}}
  sinks:
    out: {from: paired}
script:
  - send: {source: clicks, value: {ts: 2026-03-02T12:00:00Z, user: unknown}}
  - send: {source: clicks, value: {ts: 2026-03-02T12:00:00Z, user: unknown}}
  - send: {source: views, value: {ts: 2026-03-02T12:00:00Z, user: unknown}}
  - send: {source: clicks, value: {ts: 2026-03-02T12:00:00Z, user: unknown}}
  - expect:
      out: [{user: unknown}, {user: unknown}, {user: unknown}]
  - send: {source: views, value: {ts: 2026-03-02T12:00:00Z, user: unknown}}
  - expect:
      dead_letters: [{reason: too_large, offset: 1, detail: 'more than 2 rows of `clicks`, under the key that begins with "unknown"'}]
