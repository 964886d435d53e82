# A retraction is unnested like the pane that it withdraws.
pipeline:
  name: shop
  sources:
    clicks: {time: ts, watermark: {delay: 0s}}
  steps:
    visits:
      from: clicks
      key: [user]
      window: {fixed: 1h}
      trigger: {watermark: {early: {count: 1}}}
      mode: retracting
      aggregate: {pages: "top_by(page, seconds, 2)"}
    favourites:
      from: visits
      unnest: {page: pages}
      key: [page]
      window: {fixed: 1h}
      aggregate: {users: count(*)}
  sinks:
    out: {from: favourites}
partitions: {clicks: 2}
script:
  - send: {value: {ts: 2026-03-02T12:00:00Z, user: ann, page: a, seconds: 1}}
  - send: {value: {ts: 2026-03-02T12:01:00Z, user: ann, page: b, seconds: 5}}
  - send: {partition: 1, value: {ts: 2026-03-02T12:01:00Z, user: bob, page: b, seconds: 5}}
  - send: {value: {ts: 2026-03-02T12:02:00Z, user: ann, page: c, seconds: 9}}
  - end
  - expect:
      out:
        - {key: {page: b}, value: {users: 2}}
        - {key: {page: c}, value: {users: 1}}
