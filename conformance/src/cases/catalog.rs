//! The one list of cases, from which come both the tables and the tests.
//!
//! It reads `group { file: case case; }`. A case that is left out is dead code, and a warning.

#[doc(hidden)]
#[macro_export]
macro_rules! __catalog {
    (store, $then:ident, $arguments:tt) => {
        $crate::$then! {
            $arguments
            contract {
                load:
                    unknown_key_is_missing
                    any_bytes_read_back
                    largest_record_reads_back
                    versions_keep_every_bit
                    times_keep_every_millisecond
                    current_version_loads_as_unchanged
                    load_touches_only_forward
                    stale_load_touches_nothing
                    namespaces_are_isolated
                    kinds_are_isolated
                    ids_keep_every_bit;
                swap:
                    create_never_overwrites
                    replace_needs_the_current_version
                    replace_never_creates
                    delete_needs_the_current_version
                    delete_of_nothing_applies_if_expected
                    deleted_key_starts_afresh
                    expiry_yields_to_a_later_access
                    replace_keeps_the_later_access
                    replace_moves_the_due_time_either_way
                    kept_due_time_stays_in_the_index
                    nothing_is_forgotten_early
                    every_urgency_is_conditional;
                touch:
                    touch_moves_the_access_only_forward
                    touch_moves_the_due_time_only_forward
                    touch_moves_each_time_by_itself
                    touch_never_creates
                    stale_touch_changes_nothing;
                due:
                    due_lists_exactly_what_is_due
                    pages_of_any_size_yield_each_record_once
                    pages_split_records_due_at_one_time
                    walk_survives_deleting_what_it_saw
                    walk_survives_postponing_what_it_saw
                    walk_survives_new_records
                    walk_does_not_page_through_the_rest;
                races:
                    one_racing_create_wins
                    one_racing_replace_wins
                    one_racing_delete_wins
                    racing_touches_keep_the_latest
                    touch_never_disturbs_a_writer
                    touch_never_undoes_a_delete
                    either_the_access_or_the_expiry_wins
                    load_never_sees_half_a_write
                    simultaneous_calls_get_their_own_answers;
                cancel:
                    dropped_swap_is_whole_or_nothing
                    dropped_swap_does_not_land_late_unless_shared
                    dropped_read_leaves_no_stray_reply;
                watch:
                    watch_if_offered_hears_its_own_namespace;
            }
        }
    };
    (reopen, $then:ident, $arguments:tt) => {
        $crate::$then! {
            $arguments
            reopening {
                reopen:
                    records_survive
                    only_the_last_write_survives
                    deleted_records_stay_deleted
                    touch_survives_or_is_undone
                    due_index_survives;
            }
        }
    };
    (full, $then:ident, $arguments:tt) => {
        $crate::$then! {
            $arguments
            full {
                full:
                    full_store_refuses_and_loses_nothing
                    failed_growth_keeps_the_old_record
                    sessions_end_in_a_full_store;
            }
        }
    };
}
