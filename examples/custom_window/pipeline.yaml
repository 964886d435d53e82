# What each production line makes in each shift.
#
# A batch of parts: {"ts": "2026-01-09T05:30:00Z", "line": "press", "parts": 40}
name: shift-output

sources:
  batches: {time: ts, watermark: {delay: 1m}}

steps:
  by_shift:
    from: batches
    key: [line]
    window: shift                   # the name that main.rs registers
    aggregate:
      parts: sum(parts)

sinks:
  shifts: {from: by_shift}
