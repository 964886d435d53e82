# `latest` takes the version that was read last, and waits for no watermark.
pipeline:
  name: greetings
  sources:
    visits: {time: ts}
  tables:
    users: {key: [_key]}
  steps:
    named: {from: visits, lookup: {user: {table: users, by: [user_id], as_of: latest}}}
  sinks:
    out: {from: named}
script:
  - send: {source: users, key: u1, value: {name: Ann}}
  - send: {source: visits, value: {ts: 2026-03-02T12:00:00Z, user_id: u1}}
  - send: {source: users, key: u1, value: {name: Anna}}
  - restart
  - send: {source: visits, value: {ts: 2026-03-02T11:00:00Z, user_id: u1}}
  - send: {source: users, key: u1, value: null}
  - send: {source: visits, value: {ts: 2026-03-02T12:00:00Z, user_id: u1}}
  - expect:
      out:
        - {user_id: u1, user: {name: Ann}}
        - {user_id: u1, user: {name: Anna}}
        - {user_id: u1, user: null}
