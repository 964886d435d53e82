# Raises an alert when a card pays less than 1, and then 500 or more within a minute.
#
# A payment: {"ts": "2026-01-01T12:00:00Z", "card": "c-1", "amount": 0.50}
name: card-testing

sources:
  payments:
    time: ts
    watermark: {delay: 30s}

steps:
  suspects:
    from: payments
    key: [card]
    process: card_testing

sinks:
  alerts: {from: suspects, topic: card-alerts}
