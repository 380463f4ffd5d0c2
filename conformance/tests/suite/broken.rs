//! Each bug of the toy store is caught, by the case that is there for it.

use seshen_conformance::harness::block_on;
use seshen_conformance::{Violation, cases};

use crate::toy::{Bug, Toy};

fn violation(bug: Bug, name: &str) -> Violation {
    let case = cases::all().find(|case| case.name().ends_with(name)).expect("a case of this name");
    block_on(case.run(Toy::with(bug), 0)).expect_err("the case should catch the bug")
}

macro_rules! caught {
    ($($bug:ident by $case:ident,)+) => {$(
        #[test]
        #[allow(non_snake_case)]
        fn $bug() {
            violation(Bug::$bug, stringify!($case));
        }
    )+};
}

caught! {
    SwapIsUnconditional by replace_needs_the_current_version,
    CreateOverwrites by create_never_overwrites,
    ReplaceCreates by replace_never_creates,
    DeleteAlwaysSucceeds by one_racing_delete_wins,
    ConflictHidesTheRecord by replace_needs_the_current_version,
    ExpiryIgnoresTheAccess by expiry_yields_to_a_later_access,
    SwapMovesTheAccessBack by replace_keeps_the_later_access,
    SwapChecksThenWrites by one_racing_replace_wins,
    SwapDeletesThenWrites by load_never_sees_half_a_write,
    SwapIndexesAfterAnAwait by dropped_swap_is_whole_or_nothing,
    DroppedSwapLandsLate by dropped_swap_does_not_land_late_unless_shared,
    SwapNeverLowersTheDueTime by replace_moves_the_due_time_either_way,
    KeepDueSkipsTheIndex by kept_due_time_stays_in_the_index,
    DeleteLeavesTheIndex by delete_needs_the_current_version,
    TouchCreates by touch_never_creates,
    TouchIgnoresTheVersion by stale_touch_changes_nothing,
    TouchMovesBack by touch_moves_the_access_only_forward,
    TouchWritesBackWhatItRead by touch_never_undoes_a_delete,
    LoadForgetsToTouch by load_touches_only_forward,
    StaleLoadTouches by stale_load_touches_nothing,
    DataIsText by any_bytes_read_back,
    DataIsCutShort by largest_record_reads_back,
    VersionIsADouble by versions_keep_every_bit,
    TimesAreSeconds by times_keep_every_millisecond,
    NamespaceIsIgnored by namespaces_are_isolated,
    KindIsIgnored by kinds_are_isolated,
    DueBoundIsExclusive by due_lists_exactly_what_is_due,
    DueIgnoresTheLimit by pages_of_any_size_yield_each_record_once,
    DueFiltersEveryKey by walk_does_not_page_through_the_rest,
    CursorIsAnOffset by walk_survives_deleting_what_it_saw,
    CursorIsATime by pages_split_records_due_at_one_time,
    WatchIsDeaf by watch_if_offered_hears_its_own_namespace,
    ReopeningLosesTheIndex by due_index_survives,
    ReopeningUndoesDeletes by deleted_records_stay_deleted,
    FullStoreEvicts by full_store_refuses_and_loses_nothing,
    FullStoreRefusesLogout by sessions_end_in_a_full_store,
}

/// The cases that go through managers can fail too, and for the reason that they name.
#[test]
fn managers_show_what_a_bug_costs() {
    for (bug, case, symptom) in [
        (Bug::SwapIsUnconditional, "overlapping_writes_all_take_effect", "gave None"),
        (Bug::SwapChecksThenWrites, "every_increment_counts", "not Some(80)"),
        (Bug::SwapIsUnconditional, "one_use_value_is_taken_once", "[7, 7]"),
        (Bug::SwapIsUnconditional, "logout_is_final_even_against_a_running_request", "gave Ok"),
        (Bug::SwapIsUnconditional, "racing_logouts_give_one_event", "}, End {"),
        (Bug::SwapNeverLowersTheDueTime, "another_node_delivers_for_one_that_stalls", "gave []"),
        (Bug::LoadForgetsToTouch, "busy_session_is_not_expired_by_the_other_node", "read None"),
        (Bug::SwapIsUnconditional, "simultaneous_logins_are_refused_past_the_limit", "4 sessions"),
        (Bug::SwapIsUnconditional, "simultaneous_logins_replace_within_the_limit", "4 sessions"),
        (Bug::SwapIsUnconditional, "stalled_login_admits_no_extra_session", "gave 2, not 1"),
        (Bug::SwapIsUnconditional, "double_submitted_login_takes_one_seat", "not logged in"),
        (Bug::DeleteLeavesTheIndex, "no_account_record_outlives_its_last_session", "were left"),
        (Bug::ReopeningLosesTheIndex, "session_that_expired_meanwhile_is_swept", "gave []"),
    ] {
        let happened = violation(bug, case).happened;
        assert!(happened.contains(symptom), "{case}: {happened}");
    }
}

#[test]
fn violation_says_what_was_promised_what_happened_and_where_to_look() {
    let expected = "\
promised: A walk yields each record once, even if more are due at one time than fit a page.
happened: a walk missed 37 of 40 due ids, and gave 0 others
 look at: `due`: a cursor needs the id as well as the time.";
    let violation = violation(Bug::CursorIsATime, "pages_split_records_due_at_one_time");
    assert_eq!(violation.to_string(), expected);
}
