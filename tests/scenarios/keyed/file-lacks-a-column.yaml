pipeline:
  name: post
  sources: {letters: }
  tables: {towns: {file: names.csv, key: [k]}}
  steps: {named: {from: letters, lookup: {town: {table: towns, by: [k]}}, select: {it: town.mayor}}}
  sinks: {out: {from: named}}
refused: "mayor"
