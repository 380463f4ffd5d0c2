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
                    amended_record_reads_back_whole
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
            promises {
                writes:
                    commit_is_seen_at_once_on_the_other_node
                    overlapping_writes_all_take_effect
                    every_increment_counts
                    one_use_value_is_taken_once
                    largest_value_reads_back_and_is_never_misread
                    other_namespace_knows_no_session;
                ends:
                    logout_is_final_even_against_a_running_request
                    revocation_beats_a_write_or_rotation_in_flight
                    racing_logouts_give_one_event
                    another_node_delivers_for_one_that_stalls;
                expiry:
                    idle_limit_holds_to_the_millisecond
                    absolute_limit_ends_a_busy_session
                    busy_session_is_not_expired_by_the_other_node
                    each_expiry_gives_one_event_and_leaves_nothing
                    lone_manager_keeps_a_session_past_its_cache;
                tokens:
                    token_from_before_a_login_never_gains_it
                    wrong_secret_reads_extends_and_ends_nothing
                    stored_record_holds_no_token;
                outages:
                    outage_is_an_error_and_not_a_logout
                    failed_write_is_reported_and_applies_at_most_once;
            }
            accounts {
                seats:
                    simultaneous_logins_are_refused_past_the_limit
                    simultaneous_logins_replace_within_the_limit
                    expired_sessions_free_their_seats_without_a_sweep
                    cancelled_login_blocks_no_seat_for_long
                    crashed_login_blocks_no_seat_for_long
                    failed_login_blocks_no_seat_for_long
                    stalled_login_admits_no_extra_session
                    double_submitted_login_takes_one_seat
                    login_retried_after_a_lost_response_takes_one_seat
                    logout_everywhere_reaches_every_node
                    no_account_record_outlives_its_last_session;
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
            restart {
                restart:
                    login_and_seat_survive
                    logout_and_old_token_stay_dead
                    session_that_expired_meanwhile_is_swept
                    undelivered_end_is_delivered_afterwards;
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
