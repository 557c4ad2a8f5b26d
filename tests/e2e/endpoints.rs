//! Databases, search clusters and webhooks: one suite for all, and what is particular to each.

mod access;
mod clickhouse;
mod funnel;
mod postgres;
mod rig;
mod search;
mod suite;
mod tables;
mod webhook;

/// A module of tests, each of which runs a scenario on the rig.
macro_rules! run_on {
    ($name:ident, $rig:expr, $($module:ident: [$($scenario:ident),+]),+) => {
        mod $name {
            use super::*;
            $($(#[test]
            fn $scenario() {
                $module::$scenario(&$rig);
            })+)+
        }
    };
}

macro_rules! suite_on {
    ($name:ident, $rig:expr $(, $module:ident: $more:tt)*) => {
        run_on!($name, $rig, suite: [
            text_ids_and_times_arrive_unchanged,
            a_kill_in_mid_batch_loses_nothing,
            a_lost_acknowledgement_keeps_the_guarantee,
            an_outage_holds_the_rule_and_no_other,
            a_wrong_password_holds_the_rule_and_is_named,
            one_bad_row_in_a_thousand_is_a_dead_letter_alone
        ] $(, $module: $more)*);
    };
}

macro_rules! table_suite_on {
    ($name:ident, $kind:ident $(, $more:ident)*) => {
        suite_on!($name, Rig::new(ServerKind::$kind), tables: [
            a_missing_table_is_refused_with_sql_that_takes_every_type,
            a_table_that_is_dropped_or_altered_holds_the_rule
            $(, $more)*
        ]);
    };
}

use databus_testkit::ServerKind;

use self::rig::Rig;

table_suite_on!(on_postgres, Postgres, a_crash_and_an_edit_repeat_nothing);
table_suite_on!(
    on_clickhouse,
    Clickhouse,
    a_request_that_is_cut_in_a_later_row_stores_no_part_of_it,
    a_failing_view_repeats_rows_ever_more_slowly
);
table_suite_on!(
    on_chdb,
    Chdb,
    a_crash_and_an_edit_repeat_nothing,
    a_table_that_does_not_deduplicate_is_said_to_get_rows_at_least_once,
    a_batch_in_doubt_is_never_split,
    an_insert_that_is_declined_is_not_in_doubt,
    a_failing_view_holds_the_rule_and_an_event_that_quotes_its_error_does_not
);
table_suite_on!(on_starrocks, Starrocks, a_crash_and_an_edit_repeat_nothing);
suite_on!(on_opensearch, Rig::new(ServerKind::Opensearch), search: [
    indexes_are_templated_within_the_grant_and_a_replay_overwrites,
    a_blocked_index_holds_the_rule_and_blames_no_event,
    a_stray_time_is_a_dead_letter_and_a_missing_present_index_a_hold,
    a_data_stream_gets_each_document_once
]);
suite_on!(on_webhook, Rig::new(ServerKind::Webhook));
suite_on!(on_webhook_in_batches, Rig::batched_webhook());
