# A Friday and the weekend after it. In January, Berlin is an hour ahead of UTC.
pipeline: pipeline.yaml
script:
  - send: {value: {ts: 2026-01-09T05:00:00Z, line: press, parts: 40}}
  - send: {value: {ts: 2026-01-09T12:59:00Z, line: press, parts: 2}}
  - restart
  - send: {value: {ts: 2026-01-09T21:30:00Z, line: press, parts: 10}}
  - expect:
      shifts:
        - {window: {start: 2026-01-09T05:00:00Z, end: 2026-01-09T13:00:00Z}, value: {parts: 42}}

  # Friday's night shift lasts into Saturday. What is made after it is in no shift.
  - send: {value: {ts: 2026-01-10T04:00:00Z, line: press, parts: 5}}
  - send: {value: {ts: 2026-01-10T09:00:00Z, line: press, parts: 1}}
  - expect:
      shifts:
        - {window: {start: 2026-01-09T21:00:00Z, end: 2026-01-10T05:00:00Z}, value: {parts: 15}}
  - end
