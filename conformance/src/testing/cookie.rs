use alloc::format;
use alloc::string::String;

use seshen_core::store::Store;
use seshen_core::{Error, Platform, Result, Session, Sessions};

/// Makes a session, lets `prepare` fill it, and returns the value of a `Cookie` header for it.
///
/// It commits the session itself, so `prepare` must not.
///
/// ```
/// use seshen_conformance::testing::{TestPlatform, cookie};
/// use seshen_core::{Sessions, Settings};
///
/// # futures_executor::block_on(async {
/// let sessions = Sessions::new(Settings::default(), TestPlatform::default())?;
/// let cookie = cookie(&sessions, async |session| session.login("ada").await).await?;
///
/// let request = sessions.open_request([("cookie", cookie.as_bytes())], None);
/// assert_eq!(request.account().await?, Some("ada".into()));
/// # Ok::<_, Box<dyn std::error::Error>>(()) }).unwrap();
/// ```
pub async fn cookie<P: Platform, S: Store, T>(
    sessions: &Sessions<P, S>,
    prepare: impl AsyncFnOnce(&Session<P, S>) -> Result<T>,
) -> Result<String> {
    let session = sessions.open(None);
    prepare(&session).await?;
    session.start().await?;
    let committed = session.commit().await?;
    let token = committed.token().ok_or(Error::NeedsSessionToken)?;
    Ok(format!("{}={}", sessions.cookie_name(), token.expose()))
}
