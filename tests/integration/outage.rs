//! Kafka goes away and comes back.

use crate::harness::broker::{Lack, LocalCluster};
use crate::harness::events::{SESSION_ROLLUP, SESSIONS, generate};
use crate::harness::{Cluster, Pipeline, ignored, spread, trials, with_own_brokers};
use libtest_mimic::Trial;
use std::time::Duration;

pub fn trials() -> Vec<Trial> {
    let mut all = trials![with_own_brokers: the_service_outlasts_its_broker];
    all.extend(ignored(trials![with_own_brokers: two_instances_outlast_minutes_without_any_broker]));
    all
}

fn the_service_outlasts_its_broker() -> Result<(), Lack> {
    outlast(1, &["first"], Duration::ZERO)
}

/// Longer than `max.poll.interval.ms` and `message.timeout.ms`, the longest of librdkafka's timeouts.
fn two_instances_outlast_minutes_without_any_broker() -> Result<(), Lack> {
    outlast(3, &["first", "second"], Duration::from_secs(320))
}

/// The brokers are away until the instances have been put out of their group, and then for `longer`.
fn outlast(brokers: usize, instances: &[&str], longer: Duration) -> Result<(), Lack> {
    let cluster = LocalCluster::start(brokers as u16, &[])?;
    let (mut pipeline, events) = (Pipeline::on(&cluster.address, 2, SESSIONS), generate(61, 12_000, 2));
    let mut services: Vec<_> = instances.iter().map(|name| pipeline.start_instance(name)).collect();
    pipeline.feed(&events[..2000]);
    spread::until_even(&mut services);
    pipeline.until_committed(&mut services[0], 2000);
    // It has work in hand, so it goes on to commit to a broker that is no longer there.
    pipeline.feed(&events[2000..10_000]);
    (0..brokers).for_each(|broker| cluster.kill(broker));
    for service in &mut services {
        service.until_logged("waiting for Kafka");
        service.until_logged("put out of its group");
    }
    std::thread::sleep(longer);
    for service in &mut services {
        let (status, reason) = service.get("/readyz");
        assert!(status == 503 && reason.contains("waiting for Kafka"), "{status}: {reason}");
        assert!(reason.contains("Check that the brokers run"), "{reason}");
        assert_eq!(service.get("/livez").0, 200);
    }

    let revivals: Vec<_> = (0..brokers).map(|broker| cluster.revive(broker)).collect();
    revivals.into_iter().for_each(|mut revival| assert!(revival.wait().unwrap().success()));
    pipeline.kafka = Cluster::connect(&cluster.address, &pipeline.name);
    pipeline.feed(&events[10_000..]);
    pipeline.until_committed(&mut services[0], events.len());
    spread::until_even(&mut services);
    services.into_iter().for_each(|service| _ = service.terminate());
    pipeline.drain();
    SESSION_ROLLUP.check(&pipeline, &events);
    Ok(())
}
