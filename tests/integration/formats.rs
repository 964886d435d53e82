//! Formats with schemas, and the registry that holds them.

mod registry;

use crate::harness::{Pipeline, trials, with_kafka};
use libtest_mimic::Trial;
use rdkafka::producer::BaseRecord;
use registry::MockRegistry;
use serde_json::{Value, json};

pub fn trials() -> Vec<Trial> {
    trials![with_kafka: a_registry_that_is_away_is_waited_for, a_source_of_which_every_record_fails_says_so]
}

/// Of the samples' schema 3, `OrderKey`.
const ID_7: &[u8] = b"\0\0\0\0\x03\x0e";
/// Of their schema 6, a string.
const HELLO: &[u8] = b"\0\0\0\0\x06\x0ahello";

fn a_registry_that_is_away_is_waited_for() {
    let registry = MockRegistry::start();
    let text = "sources: {in: {topic: NAME-in, format: avro}}\nsinks: {out: {from: in, topic: NAME-out}}";
    let pipeline = Pipeline::new(2, &format!("{text}\nkafka: {{schema_registry: '{}'}}", registry.url));
    let send = |partition, values: &[&[u8]]| {
        pipeline
            .kafka
            .send(values.iter().map(|value| BaseRecord::to(&pipeline.input).partition(partition).payload(*value)));
    };
    registry.state.lock().failure = Some(401);
    pipeline.execute(&["run"]).failed(1, &["schema registry", "credentials"]);

    registry.state.lock().failure = Some(503);
    let mut stopped = pipeline.start();
    stopped.until_logged("waiting for the schema registry");
    stopped.signal("TERM");
    stopped.wait().succeeded();

    send(0, &[ID_7]);
    let mut service = pipeline.start();
    service.until_logged("waiting for the schema registry");
    let (status, reason) = service.get("/readyz");
    assert!(status == 503 && reason.contains("waiting for the schema registry"), "{reason}");
    registry.state.lock().failure = None;
    pipeline.until_committed(&mut service, 1);

    registry.state.lock().failure = Some(503);
    send(0, &[ID_7, HELLO, ID_7, b"\0\0\0\x27\x0f"]);
    service.until_logged("the schema 6 is needed");
    send(1, &[ID_7]);
    pipeline.until_committed(&mut service, 3);
    assert_eq!((pipeline.committed(), service.get("/readyz").0), (3, 503));
    assert!(pipeline.read("dead-letters").is_empty());

    registry.state.lock().failure = None;
    pipeline.until_committed(&mut service, 6);
    service.until_answered("/readyz", |_| true);
    service.terminate();
    let parse = |value: &Option<Vec<u8>>| serde_json::from_slice::<Value>(value.as_ref().unwrap()).unwrap();
    let mut values: Vec<_> = pipeline.read("out").iter().map(|message| parse(&message.value)).collect();
    values.sort_by_key(Value::is_string);
    assert_eq!(values, [vec![json!({"id": 7}); 4], vec![json!("hello")]].concat());
    let letters = pipeline.read("dead-letters");
    assert!(letters.len() == 1 && letters[0].header("tidepane.detail").contains("unknown schema id 9999"));
}

fn a_source_of_which_every_record_fails_says_so() {
    let pipeline = Pipeline::new(1, "sources: {in: {topic: NAME-in}}\nsinks: {out: {from: in, topic: NAME-out}}");
    pipeline.kafka.send([ID_7; 5].map(|value| BaseRecord::to(&pipeline.input).payload(value)));
    let log = pipeline.catch_up().log;
    let alarm = log.lines().find(|line| line.contains("every record of the source `in` fails"));
    assert!(alarm.is_some_and(|line| line.contains("this looks like Avro")), "{log}");
}
