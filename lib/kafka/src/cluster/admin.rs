//! The admin requests, on librdkafka's C interface: the Rust one lacks topic ids.
#![allow(unsafe_code)]

use std::{collections::HashMap, ptr, time::Duration};

use databus_model::TopicId;
use rdkafka::TopicPartitionList;
use rdkafka_sys as sys;

use super::{TIMEOUT, Topic};
use crate::{
    Code, Error, Result,
    native::{
        Handle, NativeEvent, Owned, c_string, check, error_outcome, event_outcome, items, millis,
        next_event, outcome, text,
    },
};

pub fn describe_topics(
    handle: &Handle,
    names: &[String],
) -> Result<HashMap<String, Result<Topic>>> {
    let names = names
        .iter()
        .map(|name| c_string(name))
        .collect::<Result<Vec<_>>>()?;
    let mut pointers: Vec<_> = names.iter().map(|name| name.as_ptr()).collect();
    // SAFETY: the request copies its arguments, and all that is read belongs to the answer.
    unsafe {
        let topics =
            sys::rd_kafka_TopicCollection_of_topic_names(pointers.as_mut_ptr(), names.len());
        let topics = argument(Owned::new(topics, sys::rd_kafka_TopicCollection_destroy))?;
        let answer = request(handle, |options, queue| {
            sys::rd_kafka_DescribeTopics(handle.as_ptr(), topics.as_ptr(), options, queue)
        })?;
        let described =
            list(|count| sys::rd_kafka_DescribeTopics_result_topics(answer.as_ptr(), count));
        Ok(described
            .iter()
            .map(|&description| topic(description))
            .collect())
    }
}

/// # Safety
/// `description` is alive.
unsafe fn topic(description: *const sys::rd_kafka_TopicDescription_t) -> (String, Result<Topic>) {
    // SAFETY: all that is read belongs to the description.
    unsafe {
        let name = text(sys::rd_kafka_TopicDescription_name(description));
        let topic = error_outcome(sys::rd_kafka_TopicDescription_error(description)).map(|()| {
            let id = sys::rd_kafka_TopicDescription_topic_id(description);
            let high = sys::rd_kafka_Uuid_most_significant_bits(id).cast_unsigned();
            let low = sys::rd_kafka_Uuid_least_significant_bits(id).cast_unsigned();
            let partitions =
                list(|count| sys::rd_kafka_TopicDescription_partitions(description, count));
            Topic {
                name: name.as_str().into(),
                id: TopicId(u128::from(high) << 64 | u128::from(low)),
                partition_count: partitions.len() as i32,
            }
        });
        (name, topic)
    }
}

/// Each topic's settings. A topic that cannot be described has none.
pub fn describe_configs(
    handle: &Handle,
    names: &[String],
) -> Result<HashMap<String, HashMap<String, String>>> {
    // SAFETY: the request copies its arguments, and all that is read belongs to the answer.
    unsafe {
        let resource = |name: &String| {
            let kind = sys::rd_kafka_ResourceType_t::RD_KAFKA_RESOURCE_TOPIC;
            let resource = sys::rd_kafka_ConfigResource_new(kind, c_string(name)?.as_ptr());
            argument(Owned::new(resource, sys::rd_kafka_ConfigResource_destroy))
        };
        let resources = names.iter().map(resource).collect::<Result<Vec<_>>>()?;
        let mut pointers: Vec<_> = resources.iter().map(Owned::as_ptr).collect();
        let answer = request(handle, |options, queue| {
            let (client, resources) = (handle.as_ptr(), pointers.as_mut_ptr());
            sys::rd_kafka_DescribeConfigs(client, resources, names.len(), options, queue)
        })?;
        let setting = |&entry| {
            let name = text(sys::rd_kafka_ConfigEntry_name(entry));
            (name, text(sys::rd_kafka_ConfigEntry_value(entry)))
        };
        let settings = |&resource| {
            let entries = list(|count| sys::rd_kafka_ConfigResource_configs(resource, count));
            let name = text(sys::rd_kafka_ConfigResource_name(resource));
            (name, entries.iter().map(setting).collect())
        };
        let described =
            list(|count| sys::rd_kafka_DescribeConfigs_result_resources(answer.as_ptr(), count));
        Ok(described.iter().map(settings).collect())
    }
}

pub fn create_topic(
    handle: &Handle,
    name: &str,
    partitions: i32,
    config: &[(&str, &str)],
) -> Result<()> {
    const DEFAULT_REPLICATION: i32 = -1;
    let name = c_string(name)?;
    // SAFETY: every call copies its arguments, and all that is read belongs to the answer.
    unsafe {
        let topic = sys::rd_kafka_NewTopic_new(
            name.as_ptr(),
            partitions,
            DEFAULT_REPLICATION,
            ptr::null_mut(),
            0,
        );
        let topic = argument(Owned::new(topic, sys::rd_kafka_NewTopic_destroy))?;
        for (key, value) in config {
            let (key, value) = (c_string(key)?, c_string(value)?);
            check(sys::rd_kafka_NewTopic_set_config(
                topic.as_ptr(),
                key.as_ptr(),
                value.as_ptr(),
            ))?;
        }
        let answer = request(handle, |options, queue| {
            sys::rd_kafka_CreateTopics(handle.as_ptr(), &mut topic.as_ptr(), 1, options, queue)
        })?;
        let created =
            list(|count| sys::rd_kafka_CreateTopics_result_topics(answer.as_ptr(), count));
        created.iter().try_for_each(|&result| {
            let code = sys::rd_kafka_topic_result_error(result);
            outcome(code, sys::rd_kafka_topic_result_error_string(result))
        })
    }
}

/// Replaces each time or logical offset in `list` with the offset that it stands for.
pub fn list_offsets(handle: &Handle, list: &mut TopicPartitionList) -> Result<()> {
    // SAFETY: the client and the list are alive, and the list is ours to change.
    check(unsafe { sys::rd_kafka_offsets_for_times(handle.as_ptr(), list.ptr(), millis(TIMEOUT)) })
}

/// Has `send` make one request, and waits for the answer.
fn request(
    handle: &Handle,
    send: impl FnOnce(*const sys::rd_kafka_AdminOptions_t, *mut sys::rd_kafka_queue_t),
) -> Result<NativeEvent> {
    let any_request = sys::rd_kafka_admin_op_t::RD_KAFKA_ADMIN_OP_ANY;
    // SAFETY: the client is alive, the options are ours, and an error's text is optional.
    let options = unsafe {
        let options = sys::rd_kafka_AdminOptions_new(handle.as_ptr(), any_request);
        let options = argument(Owned::new(options, sys::rd_kafka_AdminOptions_destroy))?;
        check(sys::rd_kafka_AdminOptions_set_request_timeout(
            options.as_ptr(),
            millis(TIMEOUT),
            ptr::null_mut(),
            0,
        ))?;
        options
    };
    let queue = handle.new_queue();
    send(options.as_ptr(), queue.as_ptr());
    let answer = next_event(&queue, TIMEOUT + Duration::from_secs(1))
        .ok_or_else(|| Error::new(Code::OperationTimedOut, "no answer"))?;
    event_outcome(&answer)?;
    Ok(answer)
}

fn argument<T>(made: Option<T>) -> Result<T> {
    made.ok_or_else(|| {
        Error::new(
            Code::InvalidArgument,
            "the Kafka client refused the request",
        )
    })
}

/// # Safety
/// `get` returns an array that outlives `'a`, and writes its length.
unsafe fn list<'a, T>(get: impl FnOnce(&mut usize) -> *mut T) -> &'a [T] {
    let mut count = 0;
    let start = get(&mut count);
    // SAFETY: promised by the caller.
    unsafe { items(start, count) }.unwrap_or_default()
}
