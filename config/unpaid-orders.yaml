# Reports each order that has no payment after 15 minutes, and takes that back if the payment turns up within a day.
#
# An order:  {"ts": "2026-01-01T12:00:00Z", "id": 1, "total": 40}
# A payment: {"ts": "2026-01-01T12:05:00Z", "order_id": 1}
# Try it:    tidepane test config/unpaid-orders.test.yaml
name: unpaid-orders

sources:
  # In a quiet shop, only the clock can say that 15 minutes have passed.
  orders: {time: ts, watermark: {advance_when_idle: true}}
  payments: {time: ts, watermark: {advance_when_idle: true}}

steps:
  unpaid:
    join:
      left: orders
      right: payments
      key: {orders: [id], payments: [order_id]}
      kind: left
      after: 15m
    allowed_lateness: 1d            # for a payment that was made in time, and reported late
    mode: retracting
    where: payments.order_id IS NULL
    key: {order_id: orders.id}
    select: {total: orders.total, ordered_at: orders._time}

sinks:
  reminders: {from: unpaid, envelope: pane}
