# Raises an alarm for every five minutes in which a sensor sends nothing, for an hour after its last reading.
#
# A reading: {"ts": "2026-01-01T12:00:10Z", "sensor": "boiler", "celsius": 71.5}
# Try it:    tidepane test config/silent-sensors.test.yaml
name: silent-sensors

sources:
  readings:
    topic: readings
    time: ts
    watermark:
      delay: 10s
      # Other sensors' readings move the watermark past a silent one. When all are silent, only the clock can.
      advance_when_idle: true

steps:
  silences:
    from: readings
    key: [sensor]
    window: {fixed: 5m}
    emit_empty: 1h                  # after that a sensor is forgotten, until it sends again
    allowed_lateness: 1h            # a sensor that was only cut off may send what it has stored
    mode: retracting                # which takes the alarm back
    retain: 1d                      # /v1/steps/silences/windows?key.sensor=boiler shows the last day's counts
    aggregate:
      readings: count(*)
    having: readings = 0

sinks:
  alarms: {from: silences, topic: sensor-alarms}
