pipeline: flights-weather.yaml
script:
  - send: {source: weather, value: {observed: 2013-01-11T15:00:00Z, origin: EWR, precip: 0}}
  - send: {source: flights, value: {scheduled: 2013-01-11T15:59:00Z, carrier: UA, origin: EWR, dep_delay: 2}}
  # A flight can come before its weather, and an airport can miss an observation.
  - send: {source: flights, value: {scheduled: 2013-01-11T16:00:00Z, carrier: UA, origin: EWR, dep_delay: 30}}
  - send: {source: flights, value: {scheduled: 2013-01-11T16:10:00Z, carrier: UA, origin: EWR, dep_delay: 45}}
  - send: {source: flights, value: {scheduled: 2013-01-11T16:20:00Z, carrier: B6, origin: JFK, dep_delay: 0}}
  - send: {source: weather, value: {observed: 2013-01-11T16:00:00Z, origin: EWR, precip: 0.1}}
  - end
  - expect:
      delays:
        - {value: {airline: United Air Lines Inc., wet: false, flights: 1, mean_delay: 2}}
        - {value: {airline: United Air Lines Inc., wet: true, flights: 2, mean_delay: 37.5}}
        - {value: {airline: JetBlue Airways, wet: null, flights: 1, mean_delay: 0}}
