pipeline:
  name: post
  sources: {letters: }
  tables: {towns: {file: keyless.csv, key: [k]}}
  steps: {named: {from: letters, lookup: {town: {table: towns, by: [k]}}, select: {it: town.name}}}
  sinks: {out: {from: named}}
refused: "line 3 of keyless.csv has no `k`"
