# Each retained window takes memory, however many of its cells have spilled.
pipeline:
  name: meters
  sources:
    readings: {time: ts}
  steps:
    seconds: {from: readings, window: {fixed: 1s}, retain: 30d, aggregate: {n: count(*)}}
refused: 2592000 windows would be retained
