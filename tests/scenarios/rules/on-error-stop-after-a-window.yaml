# `on_error: stop` also holds for an earlier step's result, past a shuffle.
pipeline:
  name: billing
  sources:
    usage: {time: ts, on_error: stop}
  steps:
    minutes: {from: usage, window: {fixed: 1m}, aggregate: {plan: last(plan)}}
    hours: {from: minutes, window: {fixed: 1h}, aggregate: {total: sum(plan)}}
  sinks:
    out: {from: hours}
partitions: {usage: 2}
script:
  - send: {value: {ts: 2026-03-02T12:05:00Z, plan: gold}}
  - end
  - stopped: "`hours` cannot use an earlier step's result (expression)"
