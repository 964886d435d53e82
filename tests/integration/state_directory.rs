//! The local copy of the state is another's, out of date, or cannot be written.

use crate::harness::events::{MINUTE_WINDOWS, MINUTES, SESSION_ROLLUP, SESSIONS, generate};
use crate::harness::{Pipeline, trials, with_kafka};
use libtest_mimic::Trial;
use std::process::Command;

pub fn trials() -> Vec<Trial> {
    trials![with_kafka:
        a_full_disk_stops_the_service_and_loses_nothing,
        a_directory_of_another_pipeline_is_rebuilt,
        a_directory_that_has_missed_deletions_is_rebuilt,
    ]
}

/// A limit on the size of files stands in for the full disk. Writing past it fails, once its signal is ignored.
fn a_full_disk_stops_the_service_and_loses_nothing() {
    let (pipeline, events) = (Pipeline::new(2, SESSIONS), generate(71, 4000, 2));
    pipeline.feed(&events[..3000]);
    let usual = pipeline.command("first", &["run", "--until-caught-up"]);
    let mut limited = Command::new("sh");
    limited
        .args(["-c", r#"trap '' XFSZ; ulimit -f 32; exec "$@""#, "sh"])
        .arg(usual.get_program())
        .args(usual.get_args());
    for (name, value) in usual.get_envs() {
        match value {
            Some(value) => limited.env(name, value),
            None => limited.env_remove(name),
        };
    }
    let exit = pipeline.spawn(limited.current_dir(usual.get_current_dir().unwrap())).wait();
    exit.failed(1, &["state directory", "File too large", "give it room"]);
    assert!(pipeline.committed() > 0, "the disk was full before any work was done");

    pipeline.feed(&events[3000..]);
    pipeline.drain();
    SESSION_ROLLUP.check(&pipeline, &events);
}

/// As when a volume from another cluster is mounted: the name is the same, and so are the tasks.
fn a_directory_of_another_pipeline_is_rebuilt() {
    let (pipeline, events) = (Pipeline::new(1, MINUTES), generate(72, 3000, 1));
    let execute_as_other = |arguments| pipeline.spawn(&mut pipeline.command("other", arguments)).wait().succeeded();
    pipeline.feed(&generate(73, 300, 1));
    execute_as_other(&["run", "--until-caught-up"]);
    pipeline.execute(&["reset", "--yes"]).succeeded();
    ["in", "out", "dead-letters"].iter().for_each(|suffix| pipeline.kafka.delete_topic(&pipeline.topic(suffix)));

    // This changelog grows past the offset that the other's copy has noted.
    pipeline.kafka.create_topic(&pipeline.input, 1, &[]);
    pipeline.feed(&events[..2000]);
    pipeline.catch_up();
    pipeline.feed(&events[2000..]);
    assert!(pipeline.has_stored("other"));
    execute_as_other(&["run", "--drain"]);
    MINUTE_WINDOWS.check(&pipeline, &events);
}

fn a_directory_that_has_missed_deletions_is_rebuilt() {
    let (pipeline, events) = (Pipeline::new(1, MINUTES), generate(74, 6000, 1));
    let changelog = pipeline.topic("events-changelog");
    let catch_up_as_other =
        || pipeline.spawn(&mut pipeline.command("other", &["run", "--until-caught-up"])).wait().succeeded();
    pipeline.feed(&events[..2000]);
    pipeline.catch_up();
    assert!(pipeline.has_stored("first"));
    // The windows that the first has stored expire while it is away.
    pipeline.feed(&events[2000..4000]);
    catch_up_as_other();
    let has_deletions = || pipeline.kafka.read(&changelog).iter().any(|entry| entry.value.is_none());
    assert!(has_deletions());

    let usual = ["delete.retention.ms", "segment.ms"].map(|name| (name, pipeline.kafka.setting(&changelog, name)));
    assert_eq!(usual.map(|(_, value)| value), ["600000", "120000"]);
    pipeline.kafka.alter(&changelog, &[("delete.retention.ms", "4000"), ("cleanup.policy", "compact")]);
    std::thread::sleep(std::time::Duration::from_secs(2));
    pipeline.feed(&events[4000..]);
    let log = pipeline.drain().log;
    assert!(log.contains("is out of date, and is rebuilt"), "{log}");
    MINUTE_WINDOWS.check(&pipeline, &events);
}
