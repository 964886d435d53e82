# A cell of a CSV file matches a number and its text alike. No row, or a null key, gives null.
pipeline:
  name: post
  sources:
    letters: {time: ts}
  tables:
    towns: {file: names.csv, key: [zip]}
  steps:
    addressed: {from: letters, lookup: {town: {table: towns, by: [zip]}}, select: {name: town.name}}
  sinks:
    out: {from: addressed}
script:
  - send: {value: {ts: 2026-03-02T12:00:00Z, zip: "01067"}}
  - send: {value: {ts: 2026-03-02T12:00:00Z, zip: "10115"}}
  - send: {value: {ts: 2026-03-02T12:00:00Z, zip: 20095}}
  - send: {value: {ts: 2026-03-02T12:00:00Z, zip: 1067}}
  - send: {value: {ts: 2026-03-02T12:00:00Z}}
  - expect:
      out: [{name: zero}, {name: one}, {name: two}, {name: null}, {name: null}]
