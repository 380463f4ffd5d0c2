//! Several managers in one server.

use std::collections::BTreeMap;
use std::fmt;

use seshen_core::store::Namespace;

use crate::{InvalidSetting, Sessions, Settings, SetupError};

const ROOT: &str = "root";

/// The managers of one server, by name. No two share a namespace or a cookie.
///
/// A context's name is its path, with or without the slashes at its ends: `console` or
/// `/console`. An empty name, `/` and `root` all mean the root.
#[derive(Clone, Debug)]
pub struct Contexts(BTreeMap<String, Sessions>);

/// Why a manager cannot join the [`Contexts`].
#[derive(Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ContextError {
    /// Another context has this name.
    #[error("there is already a context {0:?}")]
    NameTaken(String),
    /// On one store, each would accept the other's tokens.
    #[error("the context {holder:?} has the namespace `{namespace}`; set another `namespace`")]
    NamespaceTaken {
        /// The namespace.
        namespace: Namespace,
        /// The context that has it.
        holder: String,
    },
    /// Each would overwrite the other's cookie.
    #[error("the context {holder:?} has the cookie `{cookie}`; set another `cookie.name`")]
    CookieTaken {
        /// The cookie's name.
        cookie: String,
        /// The context that has it.
        holder: String,
    },
}

/// Reads as the message, since that is what `?` in `main` prints.
impl fmt::Debug for ContextError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl Sessions {
    /// Starts another context's manager on this one's store and platform.
    ///
    /// `settings` needs a namespace and a cookie name of its own, or each would accept the other's
    /// tokens, or overwrite them.
    pub fn sibling(&self, settings: Settings) -> Result<Self, SetupError> {
        let sibling =
            Self::with_platform(settings, self.store().cloned(), self.platform().clone())?;
        let problem = "must differ from that of the manager whose store it shares";
        if sibling.namespace() == self.namespace() {
            return Err(InvalidSetting { name: "namespace", problem }.into());
        }
        if sibling.cookie_name() == self.cookie_name() {
            return Err(InvalidSetting { name: "cookie.name", problem }.into());
        }
        Ok(sibling)
    }
}

impl Contexts {
    /// A registry that holds the root context.
    pub fn new(root: Sessions) -> Self {
        Self(BTreeMap::from([(ROOT.into(), root)]))
    }

    /// Adds a context, unless another has its name, its namespace or its cookie's name.
    pub fn add(&mut self, name: &str, sessions: Sessions) -> Result<(), ContextError> {
        let name = canonical(name);
        if self.0.contains_key(name) {
            return Err(ContextError::NameTaken(name.into()));
        }
        let (namespace, cookie) = (sessions.namespace(), sessions.cookie_name());
        for (holder, other) in self.iter() {
            let holder = holder.to_owned();
            if other.namespace() == namespace {
                return Err(ContextError::NamespaceTaken { namespace, holder });
            }
            if other.cookie_name() == cookie {
                return Err(ContextError::CookieTaken { cookie: cookie.into(), holder });
            }
        }
        self.0.insert(name.into(), sessions);
        Ok(())
    }

    /// The root context.
    pub fn root(&self) -> &Sessions {
        &self.0[ROOT]
    }

    /// The context of this name. Add a listener to it with [`Sessions::listen`].
    pub fn get(&self, name: &str) -> Option<&Sessions> {
        self.0.get(canonical(name))
    }

    /// The innermost context that holds a request's path, which is the root if no other does.
    pub fn for_path(&self, path: &str) -> &Sessions {
        let holds = |name: &str| {
            let rest = path.strip_prefix('/').unwrap_or(path).strip_prefix(name);
            rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
        };
        // A name sorts before those that extend it.
        let innermost = self.0.iter().rfind(|(name, _)| holds(name));
        innermost.map_or_else(|| self.root(), |(_, sessions)| sessions)
    }

    /// Every context with its name, in the order of the names. The root's is `root`.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &Sessions)> {
        self.0.iter().map(|(name, sessions)| (name.as_str(), sessions))
    }

    /// [Shuts down](Sessions::shutdown) every context, and returns the first failure.
    pub async fn shutdown(&self) -> Result<(), crate::Error> {
        let each = self.0.values().map(Sessions::shutdown);
        futures_util::future::join_all(each).await.into_iter().collect()
    }
}

fn canonical(name: &str) -> &str {
    match name.trim_matches('/') {
        "" => ROOT,
        name => name,
    }
}
