# One topic is joined with itself and with a window's panes, and the pairs cross another shuffle with all they have.
pipeline:
  name: tickets
  sources:
    events: {time: ts, watermark: {delay: 0s}}
  tables:
    agents: {key: [id]}
  steps:
    opened: {from: events, where: kind = 'open'}
    closed: {from: events, where: kind = 'close', select: {ticket: ticket, agent: agent}}
    solved:
      join: {left: opened, right: closed, key: [ticket], after: 1h}
      lookup: {agent: {table: agents, by: [closed.agent], as_of: latest}}
      select: {ticket: opened.ticket, by: agent.name, took: closed._time - opened._time > INTERVAL '9 minutes', offset: closed._offset}
    hourly: {from: opened, key: [team], window: {fixed: 1h}, aggregate: {tickets: count(*)}}
    in_context:
      join: {left: opened, right: hourly, key: [team], after: 1h}
      select: {ticket: opened.ticket, of: hourly.tickets, hour: hourly.window_start}
  sinks:
    out: {from: solved}
    context: {from: in_context}
script:
  - send: {source: agents, value: {id: 9, name: Ann}}
  - send: {source: events, value: {ts: 2026-03-02T12:00:00Z, kind: open, ticket: 1, team: a}}
  - send: {source: events, value: {ts: 2026-03-02T12:10:00Z, kind: close, ticket: 1, agent: 9}}
  - expect:
      out: [{ticket: 1, by: Ann, took: true, offset: 1}]
  - end
  - expect:
      context: [{ticket: 1, of: 1, hour: 2026-03-02T12:00:00Z}]
