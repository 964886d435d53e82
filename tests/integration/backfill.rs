//! Hold-back keeps state and shuffles bounded, and changes no result.

use crate::harness::events::{SESSION_ROLLUP, SESSIONS, generate};
use crate::harness::{Pipeline, Service, trials, until, with_kafka};
use libtest_mimic::Trial;
use serde_json::Value;

pub fn trials() -> Vec<Trial> {
    trials![with_kafka: a_shuffle_stops_growing_while_its_reader_is_frozen]
}

/// Starts two instances, and waits until they share the tasks.
fn start_two(pipeline: &Pipeline) -> [Service; 2] {
    let mut services = ["first", "second"].map(|instance| pipeline.start_instance(instance));
    until("both instances run sources", || {
        let running = |service: &mut Service| sources(service).iter().filter(|it| it["state"] == "running").count();
        services.each_mut().map(running) == [2, 2]
    });
    services
}

fn sources(service: &mut Service) -> Vec<Value> {
    let status: Value = serde_json::from_str(&service.get("/v1/status").1).unwrap();
    status["partitions"].as_array().unwrap().iter().filter(|it| it["source"] == "events").cloned().collect()
}

fn total(partitions: &[Value], field: &str) -> usize {
    partitions.iter().map(|partition| partition[field].as_u64().unwrap_or(0) as usize).sum()
}

fn is_held(partition: &Value, reason: &str) -> bool {
    partition["held"].as_str().is_some_and(|held| held.contains(reason))
}

fn a_shuffle_stops_growing_while_its_reader_is_frozen() {
    let settings = "runtime: {shuffle_backlog: 4KiB}\nkafka: {properties: {session.timeout.ms: 300000}}";
    let (pipeline, events) = (Pipeline::new(4, &format!("{SESSIONS}{settings}")), generate(71, 8000, 4));
    let [mut first, mut second] = start_two(&pipeline);
    second.until_answered("/readyz", |_| true);
    second.signal("STOP");
    pipeline.feed(&events[..3000]);
    let mut own = || Vec::from_iter(sources(&mut first).into_iter().filter(|it| it["state"] == "running"));
    let mut held = Vec::new();
    until("the sources are held", || {
        held = own();
        held.iter().all(|partition| is_held(partition, "`runtime.shuffle_backlog`"))
    });

    pipeline.feed(&events[3000..]);
    let is_own = |partition: usize| held.iter().any(|it| it["partition"] == partition);
    let fed = events.iter().filter(|event| is_own(event.partition)).count();
    until("the instance knows of the new records", || total(&own(), "end_offset") == fed);
    assert_eq!(total(&own(), "offset"), total(&held, "offset"));
    let metrics = first.get("/metrics").1;
    assert!(metrics.lines().any(|line| line.contains(r#"reason="backlog""#) && line.ends_with(" 1")), "{metrics}");

    second.signal("CONT");
    pipeline.until_committed(&mut first, events.len());
    second.terminate();
    first.terminate();
    pipeline.drain();
    SESSION_ROLLUP.check(&pipeline, &events);
}
