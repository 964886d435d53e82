//! Which instance runs which task, by what each says of itself.

use super::{Service, until};
use serde_json::Value;
use std::borrow::BorrowMut;
use std::collections::BTreeMap;

/// By topic and partition.
pub type Spread = BTreeMap<(String, u64), Task>;

#[derive(Clone, Copy, Debug)]
pub struct Task {
    /// Its place among those that were asked.
    pub instance: usize,
    pub committed: i64,
    pub end: i64,
}

/// Says what is amiss unless all are ready, each task runs on one of them, and none has two more than another.
pub fn even(services: &mut [impl BorrowMut<Service>]) -> Result<Spread, String> {
    let (mut spread, mut counts, mut all) = (Spread::new(), vec![0; services.len()], 0);
    for (instance, service) in services.iter_mut().enumerate() {
        let status: Value = serde_json::from_str(&service.borrow_mut().get("/v1/status").1).unwrap();
        if status["ready"] != true {
            return Err(format!("instance {instance} is not ready: {}", status["unready_reason"]));
        }
        let partitions = status["partitions"].as_array().unwrap();
        all = all.max(partitions.len());
        for running in partitions.iter().filter(|partition| partition["state"] == "running") {
            let name = (running["topic"].as_str().unwrap().to_owned(), running["partition"].as_u64().unwrap());
            let committed = running["committed_offset"].as_i64().unwrap_or(0);
            let end = running["end_offset"].as_i64().ok_or(format!("the end of {name:?} is not known"))?;
            if spread.insert(name.clone(), Task { instance, committed, end }).is_some() {
                return Err(format!("two instances run {name:?}"));
            }
            counts[instance] += 1;
        }
    }
    let is_even = spread.len() == all
        && counts.iter().all(|&count| count == all / counts.len() || count == all.div_ceil(counts.len()));
    is_even.then_some(spread).ok_or(format!("the instances run {counts:?} of {all} tasks"))
}

#[track_caller]
pub fn until_even(services: &mut [impl BorrowMut<Service>]) -> Spread {
    let mut spread = Err(String::new());
    until("the tasks are spread evenly", || {
        // Answers take the processor from those that are waited for.
        std::thread::sleep(std::time::Duration::from_millis(60));
        spread = even(services);
        spread.is_ok()
    });
    spread.unwrap()
}
