# Each minute, the volume-weighted price of each symbol over the last two.
#
# A trade: {"ts": "2026-01-01T12:00:10Z", "symbol": "TIDE", "price": 10.50, "shares": 100}
name: weighted-prices

sources:
  trades: {time: ts}

steps:
  prices:
    from: trades
    key: [symbol]
    window: {sliding: {size: 2m, every: 1m}}
    aggregate:
      trades: count(*)
      price: round(weighted_mean(price * 100, shares) / 100, 4)

sinks:
  out: {from: prices, topic: weighted-prices, envelope: row}
