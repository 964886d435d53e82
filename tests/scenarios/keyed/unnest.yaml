# A row for each element and none for null. Without `select`, the record leaves with what was added to it.
pipeline:
  name: shop
  sources:
    orders: {time: ts}
  steps:
    lines: {from: orders, unnest: {item: order.items, tag: item.tags}, where: item.price * 2 > 0}
  sinks:
    out: {from: lines}
script:
  - send: {value: {ts: 2026-03-02T12:00:00Z, order: {id: 1, items: [{price: 2, tags: [a, b]}, {price: 3, tags: []}]}}}
  - send: {value: {ts: 2026-03-02T12:00:00Z, order: {id: 2}}}
  - expect:
      out:
        - {order: {id: 1}, item: {price: 2}, tag: a}
        - {order: {id: 1}, item: {price: 2}, tag: b}
  - send: {value: {ts: 2026-03-02T12:00:00Z, order: {items: many}}}
  - expect:
      dead_letters: [{reason: expression, step: lines, detail: "needs an array, and this is text"}]
  # The record is set aside once, however many of its rows fail, and its good rows go on.
  - send: {value: {ts: 2026-03-02T12:00:00Z, order: {items: [{price: x, tags: [a, b]}, {price: 1, tags: [c]}]}}}
  - expect:
      out: [{tag: c}]
      dead_letters: [{reason: expression, step: lines, offset: 3}]
