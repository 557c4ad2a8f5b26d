//! The name, labels and meaning of each metric.

use std::marker::PhantomData;

use crate::{About, Counter, Gauge, Histogram, Kind, Metric, Seconds};

macro_rules! catalog {
    ($($group:literal {
        $($id:ident: $kind:ident $name:literal [$($label:ident),*] $help:literal;)*
    })*) => {
        $($(
            #[doc = $help]
            pub const $id: Metric<$kind, { <[&str]>::len(&[$(stringify!($label)),*]) }> = Metric(
                About {
                    name: $name,
                    kind: Kind::$kind,
                    labels: &[$(stringify!($label)),*],
                    help: $help,
                },
                PhantomData,
            );
        )*)*

        /// Under their headings.
        pub const CATALOG: &[(&str, &[About])] = &[$(($group, &[$($id.0),*])),*];
    };
}

catalog! {
    "Sources" {
        EVENTS_INGESTED: Counter "databus_events_ingested_total" [source]
            "Events sent over HTTP that Kafka has acknowledged.";
        EVENTS_READ: Counter "databus_events_read_total" [source]
            "Events that the live reader read.";
        EVENTS_REREAD: Counter "databus_events_reread_total" [source]
            "Events read again, for lanes that are behind and for replays.";
        EVENTS_UNMATCHED: Counter "databus_events_unmatched_total" [source]
            "Events that matched no rule.";
        EVENTS_UNDECODABLE: Counter "databus_events_undecodable_total" [source]
            "Events that could not be decoded, and are dead letters of the source.";
        DELIVERIES: Counter "databus_deliveries_total" [source]
            "Records handed to sinks, each retry included.";
        OFFSETS_LOST: Counter "databus_offsets_lost_total" [source]
            "Offsets that Kafka deleted before they were routed.";
        SOURCE_UP: Gauge "databus_source_up" [source]
            "1 if nothing keeps this router from reading the source.";
        PARTITIONS: Gauge "databus_partitions" [source]
            "The source's partitions.";
        PARTITIONS_OWNED: Gauge "databus_partitions_owned" [source]
            "Those that this router reads.";
        REBALANCES: Counter "databus_rebalances_total" [source]
            "Times that the consumer group gave this router partitions, or took them.";
        LIVE_LAG_EVENTS: Gauge "databus_live_lag_events" [source]
            "Events that the live reader has yet to route.";
        LIVE_LAG_SECONDS: Gauge "databus_live_lag_seconds" [source]
            "The age of the oldest of them.";
        RETENTION_USED: Gauge "databus_retention_used_ratio" [source]
            "The age of the oldest event that any rule needs, as a share of its topic's retention. Replays are left out.";
        STAGE_SECONDS: Histogram "databus_stage_seconds" [source, stage]
            "One batch in `pipeline` (decoding, matching and steps) or `ship` (handing to sinks), or one `checkpoint`.";
    }
    "Rules" {
        MATCHED: Counter "databus_rule_matched_total" [source, team, rule, destination]
            "Matched events, each once however often it is retried. It is the sum of the next five.";
        DELIVERED: Counter "databus_rule_delivered_total" [source, team, rule, destination]
            "Those that the destination has acknowledged.";
        DROPPED: Counter "databus_rule_dropped_total" [source, team, rule, destination]
            "Those that a step dropped.";
        DEAD_LETTERED: Counter "databus_rule_dead_lettered_total" [source, team, rule, destination]
            "Those whose dead letter is written.";
        PENDING: Gauge "databus_rule_pending_events" [source, team, rule, destination]
            "Those that no checkpoint has passed yet.";
        RELEASED: Counter "databus_rule_released_total" [source, team, rule, destination]
            "Those that were pending when their partition moved, their lane ended or retention overtook it. What is still needed is matched anew.";
        STEP_SECONDS: Seconds "databus_rule_step_seconds_total" [source, team, rule, destination]
            "Time spent in the rule's steps, shared among its destinations.";
        LANE_HELD: Gauge "databus_rule_held" [source, team, rule, destination]
            "1 if it is held. Among many rules, this and the next three are only for lanes that are not live.";
        LANE_LAG_EVENTS: Gauge "databus_rule_lag_events" [source, team, rule, destination]
            "Source events that it has yet to deal with, matching or not.";
        LANE_LAG_SECONDS: Gauge "databus_rule_lag_seconds" [source, team, rule, destination]
            "The age of the oldest of them.";
        LANE_RETENTION: Gauge "databus_rule_retention_left_seconds" [source, team, rule, destination]
            "How long until Kafka may delete that event, if there is one.";
    }
    "Plugins" {
        PLUGIN_CALLS: Counter "databus_plugin_calls_total" [team, plugin]
            "Events that it was called on, over all its versions.";
        PLUGIN_SECONDS: Seconds "databus_plugin_seconds_total" [team, plugin]
            "Time spent in it. Quick calls are timed one in 64.";
        PLUGIN_FAULTS: Counter "databus_plugin_faults_total" [team, plugin]
            "Traps and time-outs.";
        PLUGIN_COUNTS: Counter "databus_plugin_counts_total" [team, plugin, counter]
            "What the plugin itself counts.";
    }
    "Destinations" {
        LANES: Gauge "databus_lanes" [source, destination, state]
            "Lanes that are `catching_up`, `loading`, `held`, `broken` or `paused`.";
        STOPS: Counter "databus_lane_stops_total" [destination, cause]
            "Times that a lane had to stop, for a `failing` or `busy` destination, `dead_letters`, a `failing_plugin` or `slow_plugin`, a `quota`, or being `unready`.";
        WRITE_SECONDS: Histogram "databus_write_seconds" [destination]
            "From handing a batch to the sink until it is acknowledged. Up to 50 samples a second.";
        DELIVERY_SECONDS: Histogram "databus_delivery_seconds" [destination]
            "The same, from the Kafka timestamp of the batch's first event. Replays are left out.";
    }
    "Servers" {
        REVISION: Gauge "databus_revision" []
            "The revision that this router has loaded.";
        DATABASE_UP: Gauge "databus_database_up" []
            "1 if this router's last report reached the database.";
        REBUILDS: Counter "databus_rebuilds_total" [part]
            "Times that a failed `consumer`, `producer` or `worker` was replaced.";
        NOTIFICATIONS: Counter "databus_notifications_total" [outcome]
            "Calls of teams' webhooks that were `sent` or `failed`.";
        API_REQUESTS: Counter "databus_api_requests_total" [route, status]
            "HTTP requests.";
        LOGS_SUPPRESSED: Counter "databus_log_lines_suppressed_total" []
            "Log lines left out by the rate limit.";
        CPU: Seconds "process_cpu_seconds_total" []
            "User and system time.";
        MEMORY: Gauge "process_resident_memory_bytes" []
            "Resident memory.";
        THREADS: Gauge "process_threads" []
            "Threads.";
        OPEN_FILES: Gauge "process_open_fds" []
            "Open file descriptors.";
        MAX_FILES: Gauge "process_max_fds" []
            "The limit on them.";
    }
}
