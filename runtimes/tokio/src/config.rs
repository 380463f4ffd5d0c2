//! One TOML file, with profiles and environment overrides, chooses the settings and the store.

use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::{env, fmt, fs};

use config::{ConfigError, Environment, File, FileFormat, Map, Source, Value, ValueKind};
use serde::Deserialize;
use seshen_core::store::AnyStore;

use crate::{InvalidSetting, Settings};

/// Names the profile. Every other variable with this prefix overrides a key.
const PROFILE_VARIABLE: &str = "SESHEN_PROFILE";

/// Why a manager could not be started.
#[derive(thiserror::Error)]
#[non_exhaustive]
pub enum SetupError {
    /// A configuration file cannot be read, or has a key or a value that is not understood.
    #[error("{}: {problem}", path.display())]
    File {
        /// The file.
        path: PathBuf,
        /// What is wrong, and with which key.
        problem: String,
    },
    /// With no file, a `SESHEN_` variable is not understood.
    #[error("{0}")]
    Environment(String),
    /// A setting cannot work.
    #[error(transparent)]
    Setting(#[from] InvalidSetting),
    /// The store cannot be opened. The cause is the adapter's own error.
    #[error("cannot open the session store: {0}")]
    Store(Box<dyn std::error::Error + Send + Sync>),
    /// There is no tokio runtime to run the housekeeper on.
    #[error("a session manager must be made inside a tokio runtime")]
    NoRuntime,
}

/// Reads as the message, since that is what `?` in `main` prints.
impl fmt::Debug for SetupError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// Where sessions are kept: `memory`, `file:DIR`, or a Redis URL.
#[derive(Clone, Default, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
#[non_exhaustive]
pub enum StoreUrl {
    /// In the manager itself, with no store.
    #[default]
    Memory,
    /// In this directory.
    File(PathBuf),
    /// In the Redis of this URL, which `Debug` does not show.
    Redis(String),
}

impl FromStr for StoreUrl {
    type Err = &'static str;

    // The error does not repeat the text, which may hold a password.
    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let text = text.trim();
        match text.split_once(':') {
            None if text == "memory" => Ok(Self::Memory),
            Some(("file", dir)) if !dir.is_empty() => {
                Ok(Self::File(dir.strip_prefix("//").unwrap_or(dir).into()))
            }
            Some((scheme, _)) if scheme.starts_with("redis") || scheme.starts_with("valkey") => {
                Ok(Self::Redis(text.into()))
            }
            _ => Err("a store is `memory`, `file:DIR`, or a URL such as `redis://HOST:PORT`"),
        }
    }
}

impl TryFrom<String> for StoreUrl {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse()
    }
}

impl fmt::Debug for StoreUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Memory => f.write_str("Memory"),
            Self::File(dir) => f.debug_tuple("File").field(dir).finish(),
            Self::Redis(_) => f.write_str("Redis(..)"),
        }
    }
}

/// Everything that a configuration file says. Code can change it before the manager is made.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Config {
    /// The top-level keys, and the tables `[cookie]` and `[realms]`.
    pub settings: Settings,
    /// The key `store`.
    pub store: StoreUrl,
    /// The table `[redis]`. Its URL is the one in `store`.
    #[cfg(feature = "redis")]
    pub redis: seshen_redis::RedisConfig,
}

/// The keys that are not the core's.
#[derive(Default, Deserialize)]
#[serde(default)]
struct StoreKeys {
    store: StoreUrl,
    #[cfg(feature = "redis")]
    redis: seshen_redis::RedisConfig,
}

type Table = Map<String, Value>;

impl Config {
    /// Reads a TOML file, lays the profile that `SESHEN_PROFILE` names over it, and then the
    /// other `SESHEN_` variables: `SESHEN_MAX_IDLE=1h`, `SESHEN_COOKIE__DOMAIN=example.com`.
    ///
    /// An unknown key or a bad value, in any profile, is an error. A relative `file:` directory is
    /// relative to the file, so that every program that reads it finds the same sessions.
    pub fn from_file(path: impl AsRef<Path>) -> Result<Self, SetupError> {
        Self::from_file_and_variables(path, process_variables())
    }

    /// Reads the `SESHEN_` variables alone, for a deployment that has no file.
    pub fn from_env() -> Result<Self, SetupError> {
        Self::layered("", process_variables()).map_err(SetupError::Environment)
    }

    /// Like [`from_file`](Self::from_file), with these variables in place of the process's.
    pub fn from_file_and_variables(
        path: impl AsRef<Path>,
        variables: impl IntoIterator<Item = (String, String)>,
    ) -> Result<Self, SetupError> {
        let path = path.as_ref();
        let fail = |problem| SetupError::File { path: path.into(), problem };
        let bytes = fs::read(path).map_err(|error| fail(error.to_string()))?;
        // A byte order mark overrides UTF-8: Windows PowerShell writes UTF-16.
        let (text, _, false) = encoding_rs::UTF_8.decode(&bytes) else {
            return Err(fail("the text has an unknown encoding; save it as UTF-8".into()));
        };
        let mut config = Self::layered(&text, variables.into_iter().collect()).map_err(fail)?;
        if let (StoreUrl::File(dir), Some(home)) = (&mut config.store, path.parent()) {
            *dir = home.join(&dir);
        }
        Ok(config)
    }

    fn layered(text: &str, mut variables: Map<String, String>) -> Result<Self, String> {
        let mut base = File::from_str(text, FileFormat::Toml).collect().map_err(without_excerpt)?;
        let profiles = base.remove("profile").map_or_else(|| Ok(Table::new()), Value::into_table);
        let profiles = profiles.map_err(
            |_| "`profile` holds tables such as [profile.production]; SESHEN_PROFILE chooses one",
        )?;
        let chosen = variables.remove(PROFILE_VARIABLE).filter(|name| !name.is_empty());
        if let Some(name) = chosen.as_ref().filter(|name| !profiles.contains_key(*name)) {
            return Err(format!(
                "{PROFILE_VARIABLE} is {name:?}, but there is no such [profile.*] table"
            ));
        }

        let mut layers = vec![Layer(base)];
        Self::merge(&layers).map_err(|error| error.to_string())?;
        // A mistake in the production profile should show on a developer's machine.
        for (name, profile) in profiles {
            let checked = profile.into_table().and_then(|table| {
                Self::merge(&[layers[0].clone(), Layer(table.clone())]).map(|_| Layer(table))
            });
            let layer = checked.map_err(|error| format!("in profile {name:?}: {error}"))?;
            layers.extend((chosen.as_ref() == Some(&name)).then_some(layer));
        }
        let overrides = Environment::with_prefix("SESHEN").prefix_separator("_").separator("__");
        let merged =
            overrides.ignore_empty(true).source(Some(variables)).collect().and_then(|table| {
                layers.push(Layer(table));
                Self::merge(&layers)
            });
        merged.map_err(|error| {
            format!("in the environment variables SESHEN_KEY and SESHEN_TABLE__KEY: {error}")
        })
    }

    fn merge(layers: &[Layer]) -> Result<Self, ConfigError> {
        let (mut merged, mut realms) = (config::Config::builder(), Table::new());
        for layer in layers {
            let own = config::Config::builder().add_source(layer.clone()).build()?;
            // A realm's limit is one choice, so a later layer's replaces it whole.
            realms.extend(own.get_table("realms").unwrap_or_default());
            merged = merged.add_source(layer.clone());
        }
        let mut table = merged.build()?.collect()?;
        if !realms.is_empty() {
            table.insert("realms".into(), realms.into());
        }
        // The deserializer would quote the value, password and all.
        if table.get("redis").is_some_and(|redis| redis.clone().into_table().is_err()) {
            return Err(ConfigError::Message("`redis` is a table; put the URL in `store`".into()));
        }
        table.values_mut().for_each(keep_fractions);
        let ours: Table =
            ["store", "redis"].into_iter().filter_map(|key| table.remove_entry(key)).collect();
        let keys: StoreKeys = Value::from(ours).try_deserialize()?;
        #[cfg(feature = "redis")]
        if !keys.redis.url.is_empty() {
            return Err(ConfigError::Message("put the URL in `store`, not in `redis.url`".into()));
        }
        Ok(Self {
            settings: Value::from(table).try_deserialize()?,
            store: keys.store,
            #[cfg(feature = "redis")]
            redis: keys.redis,
        })
    }

    /// Opens the store, which several managers with different namespaces can then share.
    pub async fn open_store(&self) -> Result<Option<AnyStore>, SetupError> {
        match &self.store {
            StoreUrl::Memory => Ok(None),
            #[cfg(feature = "file")]
            StoreUrl::File(dir) => opened(seshen_file::FileStore::open(dir).await),
            #[cfg(not(feature = "file"))]
            StoreUrl::File(_) => {
                Err(SetupError::Store("seshen-tokio's `file` feature is off".into()))
            }
            #[cfg(feature = "redis")]
            StoreUrl::Redis(url) => {
                let mut redis = self.redis.clone();
                redis.url.clone_from(url);
                opened(seshen_redis::RedisStore::connect(redis).await)
            }
            #[cfg(not(feature = "redis"))]
            StoreUrl::Redis(_) => {
                Err(SetupError::Store("seshen-tokio's `redis` feature is off".into()))
            }
        }
    }
}

#[cfg(any(feature = "file", feature = "redis"))]
fn opened(
    store: Result<
        impl seshen_core::store::SendStore + 'static,
        impl std::error::Error + Send + Sync + 'static,
    >,
) -> Result<Option<AnyStore>, SetupError> {
    store.map(|store| Some(AnyStore::new(store))).map_err(|error| SetupError::Store(error.into()))
}

fn process_variables() -> Map<String, String> {
    let text = |text: std::ffi::OsString| text.into_string().ok();
    env::vars_os().filter_map(|(name, value)| text(name).zip(text(value))).collect()
}

/// The library would round a fraction to a count, and so read `50.000` as 50. As text it is refused.
fn keep_fractions(value: &mut Value) {
    match &mut value.kind {
        ValueKind::Float(number) => value.kind = format!("{number:?}").into(),
        ValueKind::Table(table) => table.values_mut().for_each(keep_fractions),
        _ => {}
    }
}

/// A syntax error quotes its line, which may hold a password.
fn without_excerpt(error: ConfigError) -> String {
    let text = error.to_string();
    let is_excerpt = |line: &&str| {
        line.trim_start_matches([' ', '0', '1', '2', '3', '4', '5', '6', '7', '8', '9'])
            .starts_with('|')
    };
    text.lines().filter(|line| !is_excerpt(line)).collect::<Vec<_>>().join(": ")
}

#[derive(Clone, Debug)]
struct Layer(Table);

impl Source for Layer {
    fn clone_into_box(&self) -> Box<dyn Source + Send + Sync> {
        Box::new(self.clone())
    }

    fn collect(&self) -> Result<Table, ConfigError> {
        Ok(self.0.clone())
    }
}
