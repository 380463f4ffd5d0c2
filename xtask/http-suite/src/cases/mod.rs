//! The list of cases. One that is missing here is reported as dead code.

mod commits;
mod cookies;
mod headers;
mod outages;

// `$d` is a dollar sign, which the inner macro needs and cannot spell.
macro_rules! catalog {
    ($d:tt $($group:ident { $($case:ident)* })*) => {
        $(pub use self::$group::{$($case),*};)*

        /// Makes a `#[test]` of each case, given the name of the function that serves a request.
        #[macro_export]
        macro_rules! http_cases {
            ($d serve:ident) => {$(
                mod $group {$(
                    #[test]
                    fn $case() {
                        $crate::run($crate::cases::$case(|sessions, request, peer| {
                            Box::pin(super::$d serve(sessions, request, peer))
                        }));
                    }
                )*}
            )*};
        }
    };
}

catalog! { $
    commits {
        the_response_waits_for_the_store
        overlapping_requests_on_two_nodes_lose_no_write
        a_running_request_does_not_undo_a_logout
        a_server_error_discards_pending_changes
        a_server_error_still_delivers_a_login_and_a_logout
        a_dropped_request_stores_nothing_and_blocks_nobody
        an_error_becomes_its_status_and_a_plain_line
        a_handle_reads_and_commits_after_the_response
        a_kept_handle_learns_of_a_logout_within_a_second
    }
    cookies {
        an_unused_session_costs_no_store_call_and_no_header
        a_read_creates_nothing
        the_first_write_sets_the_cookie_and_later_ones_do_not
        the_cookie_and_its_removal_follow_the_settings
        many_changes_of_token_set_one_cookie
        only_a_logout_removes_the_cookie
        a_token_that_a_login_replaced_is_anonymous_and_leaves_the_cookie
        a_periodic_rotation_reaches_the_client_on_a_read
        a_persistent_cookie_is_renewed_before_it_lapses
        a_remembered_cookie_lasts_as_long_as_its_session
        a_malformed_neighbour_hides_no_token
        a_stale_duplicate_hides_no_token
        a_garbage_token_is_no_session_and_costs_no_store_call
        a_token_from_elsewhere_is_never_adopted
    }
    headers {
        one_router_answers_each_client_as_it_asked
        a_script_cannot_get_the_cookies_session_into_a_header
        a_transport_that_is_off_opens_nothing
        an_access_token_opens_its_session_until_it_expires
        anothers_authorization_hides_no_cookie
        a_response_that_used_the_session_varies_on_its_carriers
        a_token_bars_caching_and_other_headers_stay
        forwarded_addresses_count_only_from_trusted_proxies
    }
    outages {
        a_failed_commit_replaces_the_response
        an_outage_leaves_the_cookie_and_the_session
        a_silent_store_is_answered_at_the_store_timeout
        a_login_that_fails_at_any_step_keeps_the_old_cookie
        a_failed_commit_after_a_login_still_delivers_the_token
        a_failed_renewal_does_not_fail_a_read
    }
}
