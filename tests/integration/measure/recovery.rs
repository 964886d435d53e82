//! How long it takes until results flow again, on all partitions.

use crate::harness::events::{Event, START};
use crate::harness::feeder::{Chunk, Feeder};
use crate::harness::{Pipeline, Service, Tail, setting, spread, trials, until, with_kafka};
use libtest_mimic::Trial;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

/// Each record gives a result, which tells the last chunk that has come through.
const LATEST: &str = "
sources:
  events: {topic: NAME-in, time: ts, watermark: {delay: 0s, idle_after: never}}
steps:
  latest:
    from: events
    key: [user]
    window: {fixed: 1d}
    trigger: {watermark: {early: {count: 1}}}
    aggregate: {chunk: max(amount), n: count(*)}
sinks:
  out: {from: latest, topic: NAME-out}
";
const PARTITIONS: usize = 6;
/// Each key is in one partition of the source, and there are enough to reach every partition of the shuffle.
const KEYS: usize = 36;

pub fn trials() -> Vec<Trial> {
    trials![with_kafka: seconds_until_results_flow_again]
}

struct Flow {
    out: Tail,
    seen: usize,
    latest: BTreeMap<String, u64>,
    next_chunk: Arc<AtomicU64>,
    seconds: BTreeMap<&'static str, Vec<String>>,
}

impl Flow {
    /// From `since` until the tasks have settled, and a record that was sent after that has given a result for every key.
    fn time(&mut self, after: &'static str, since: Instant, services: &mut [Service]) {
        spread::until_even(services);
        let wanted = self.next_chunk.load(Ordering::Relaxed);
        until("every key has a new result", || {
            for message in &self.out.fetch()[self.seen..] {
                let pane = message.json();
                let [chunk, records] = ["chunk", "n"].map(|field| pane["value"][field].as_u64().unwrap());
                assert_eq!(records, chunk + 1, "a record was lost or doubled");
                self.latest.insert(pane["key"].to_string(), chunk);
                self.seen += 1;
            }
            self.latest.values().filter(|&&chunk| chunk >= wanted).count() == KEYS
        });
        self.seconds.entry(after).or_default().push(format!("{:.1}", since.elapsed().as_secs_f64()));
        // So that the next fault does not come at a fixed point of the heartbeats and the brokers' sweeps.
        std::thread::sleep(Duration::from_millis(fastrand::u64(1000..3000)));
    }
}

fn seconds_until_results_flow_again() {
    let (pipeline, next_chunk) = (Pipeline::new(PARTITIONS, LATEST).measured(), Arc::new(AtomicU64::new(0)));
    let counter = next_chunk.clone();
    let feeder = Feeder::start(&pipeline, move |chunk| {
        counter.store(chunk + 1, Ordering::Relaxed);
        let event = |key| Event::new(key % PARTITIONS, &format!("key-{key}"), START, chunk as i64);
        Chunk::Plain((0..KEYS).map(event).collect())
    });
    let mut services = vec![pipeline.start(), pipeline.start_instance("second")];
    let out = pipeline.tail(&mut services[0], "out");
    let mut flow = Flow { out, seen: 0, latest: BTreeMap::new(), next_chunk, seconds: BTreeMap::new() };
    flow.time("the first start", Instant::now(), &mut services);

    for sample in 0..setting("TIDEPANE_RECOVERY_SAMPLES", 4) {
        let since = Instant::now();
        services.remove(0).kill();
        services.insert(0, pipeline.start());
        flow.time("a crash with the directory kept", since, &mut services);

        for (after, signal) in [("a clean stop", "TERM"), ("an instance vanishes", "KILL")] {
            let since = Instant::now();
            services.push(pipeline.start_instance(&format!("third-{sample}-{signal}")));
            flow.time("a new instance starts", since, &mut services);

            let (since, third) = (Instant::now(), services.pop().unwrap());
            third.signal(signal);
            flow.time(after, since, &mut services);
        }
    }
    feeder.stop();
    flow.seconds.iter().for_each(|(after, seconds)| println!("seconds after {after}: {}", seconds.join(" ")));
}
