//! Whether memory, the disk and the internal topics level off under steady load with ever new keys.

use crate::harness::broker::{Lack, LocalCluster};
use crate::harness::events::{Event, START};
use crate::harness::feeder::{Chunk, Feeder};
use crate::harness::{Pipeline, files, setting, trials, with_own_brokers};
use libtest_mimic::Trial;
use std::time::{Duration, Instant};

/// The last two steps count what the first two give, so that there is little to read back.
const NEW_KEYS: &str = "
sources:
  events: {topic: NAME-in, time: ts, watermark: {delay: 1s, idle_after: never}}
steps:
  minutes: {from: events, key: [user], window: {fixed: 1m}, aggregate: {n: count(*)}}
  sessions: {from: events, key: [user], window: {session: 30s}, aggregate: {n: count(*)}}
  minute_totals: {from: minutes, key: {all: 0}, window: {fixed: 1m}, aggregate: {panes: count(*), records: sum(n)}}
  session_totals: {from: sessions, key: {all: 0}, window: {fixed: 1m}, aggregate: {panes: count(*), records: sum(n)}}
sinks:
  of_minutes: {from: minute_totals, topic: NAME-of-minutes}
  of_sessions: {from: session_totals, topic: NAME-of-sessions}
state: {cache: 8MiB}
";
const STEPS: [&str; 4] = ["minutes", "sessions", "minute_totals", "session_totals"];
const PARTITIONS: usize = 4;
/// A key has one record in each of two chunks, five seconds apart.
const CHUNKS_APART: u64 = 50;
const CHUNKS_TO_A_MINUTE: u64 = 600;

pub fn trials() -> Vec<Trial> {
    trials![with_own_brokers: memory_disk_and_topics_each_minute]
}

/// The chunks whose keys have a record in this one.
fn origins(chunk: u64) -> impl Iterator<Item = u64> {
    [Some(chunk), chunk.checked_sub(CHUNKS_APART)].into_iter().flatten()
}

fn events(chunk: u64, keys_to_a_chunk: u64) -> Chunk {
    let keys = origins(chunk).flat_map(|origin| origin * keys_to_a_chunk..(origin + 1) * keys_to_a_chunk);
    let event = |key| Event::new(key as usize % PARTITIONS, &format!("user-{key}"), START + 100 * chunk as i64, 1);
    Chunk::Plain(keys.map(event).collect())
}

fn memory_disk_and_topics_each_minute() -> Result<(), Lack> {
    let keys_to_a_chunk = setting("TIDEPANE_SOAK_RATE", 5000) * 60 / CHUNKS_TO_A_MINUTE / 2;
    let cluster = LocalCluster::start(1, &[])?;
    let pipeline = Pipeline::on(&cluster.address, PARTITIONS, NEW_KEYS).measured();
    let of_steps = STEPS.iter().flat_map(|step| ["shuffle", "changelog"].map(|kind| format!("{step}-{kind}")));
    let topics: Vec<_> = of_steps.chain(["events-changelog".into()]).collect();
    let mut service = pipeline.start();
    service.until_answered("/readyz", |_| true);
    let (started, feeder) = (Instant::now(), Feeder::start(&pipeline, move |chunk| events(chunk, keys_to_a_chunk)));

    println!("\nin MiB:\nminute memory directory {} lag", topics.join(" "));
    for minute in 1..=setting("TIDEPANE_SOAK_MINUTES", 30) {
        std::thread::sleep(Duration::from_secs(60 * minute).saturating_sub(started.elapsed()));
        let stored =
            files(&pipeline.state_dir("first")).iter().filter_map(|file| Some(file.metadata().ok()?.len())).sum();
        let on_broker = topics.iter().map(|topic| (&**topic, cluster.bytes(&pipeline.topic(topic))));
        let columns = [("memory", service.resident()), ("directory", stored)].into_iter().chain(on_broker);
        let line: String =
            columns.map(|(name, bytes)| format!(" {:1$.1}", bytes as f64 / 1_048_576.0, name.len())).collect();
        println!("{minute:6}{line} {}", pipeline.kafka.span(&pipeline.input).end - pipeline.committed() as i64);
    }
    let chunks = feeder.stop();
    service.terminate();
    pipeline.drain();

    let (keys, records) = (chunks * keys_to_a_chunk, (0..chunks).flat_map(origins).count() as u64 * keys_to_a_chunk);
    let is_in_two_minutes = |second: &u64| second % CHUNKS_TO_A_MINUTE < CHUNKS_APART;
    let in_two_minutes = (CHUNKS_APART..chunks).filter(is_in_two_minutes).count() as u64 * keys_to_a_chunk;
    for (topic, panes) in [("of-minutes", keys + in_two_minutes), ("of-sessions", keys)] {
        let totals: Vec<_> = pipeline.read(topic).iter().map(|message| message.json()).collect();
        let sum = |field| totals.iter().map(|pane| pane["value"][field].as_u64().unwrap()).sum::<u64>();
        assert_eq!((sum("panes"), sum("records")), (panes, records), "panes and records in {topic}");
    }
    assert_eq!(pipeline.read("dead-letters").len(), 0, "dead letters");
    println!("{records} records of {keys} keys, and the totals are right");
    Ok(())
}
