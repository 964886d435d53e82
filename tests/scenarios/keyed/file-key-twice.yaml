pipeline:
  name: post
  sources: {letters: }
  tables: {towns: {file: twice.jsonl, key: [k]}}
  steps: {named: {from: letters, lookup: {town: {table: towns, by: [k]}}, select: {it: town.name}}}
  sinks: {out: {from: named}}
refused: "lines 1 and 3 of twice.jsonl have the same key, and differ"
