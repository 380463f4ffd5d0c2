//! From the command line and the configuration file to a manager on the server's store.

use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, bail, ensure};
use seshen_tokio::file::{FileStore, OpenError};
use seshen_tokio::redis::RedisStore;
use seshen_tokio::store::{AnyStore, Namespace};
use seshen_tokio::{Config, StoreUrl, Tokio};

const DEFAULT_FILE: &str = "seshen.toml";

/// The core's own manager, which unlike a server's starts no housekeeper.
pub(crate) type Manager = seshen_tokio::core::Sessions<Tokio, AnyStore>;

#[derive(clap::Args)]
#[group(skip)]
pub(crate) struct Options {
    /// The server's configuration file [default: seshen.toml]
    #[arg(long, short, global = true, value_name = "FILE")]
    config: Option<PathBuf>,
    /// A store in place of the file's: file:DIR or redis://HOST:PORT
    // Text, because clap would repeat a bad value, password and all.
    #[arg(long, global = true)]
    store: Option<String>,
    /// A namespace in place of the file's, such as another context's
    #[arg(long, global = true)]
    namespace: Option<Namespace>,
}

pub(crate) struct Target {
    config: Config,
    /// Why the time limits, by which a session is live or expired, may not be the server's.
    pub(crate) doubt: Option<&'static str>,
}

/// The store as its own type, which knows more than the store port tells.
pub(crate) enum Backend {
    File(PathBuf),
    Redis(RedisStore),
}

impl Options {
    pub(crate) fn load(self) -> Result<Target> {
        let file =
            self.config.or_else(|| Path::new(DEFAULT_FILE).exists().then(|| DEFAULT_FILE.into()));
        let mut config = file.as_ref().map_or_else(Config::from_env, Config::from_file)?;
        ensure!(
            file.is_some() || self.store.is_some() || config.store != StoreUrl::Memory,
            "there is no {DEFAULT_FILE} here; name the server's file with --config"
        );
        let (own, own_store) = (config.settings.clone(), config.store.clone());
        if let Some(store) = self.store {
            config.store = store.parse().map_err(|problem| anyhow!("--store: {problem}"))?;
        }
        if let Some(namespace) = self.namespace {
            config.settings = config.settings.namespace(namespace);
        }
        let doubt = match file {
            None => Some("there is no configuration file"),
            Some(_) if config.store != own_store => Some("the file does not name this store"),
            Some(_) => (config.settings != own).then_some("the file does not set this namespace"),
        };
        // The listeners are the servers', and a corrupt record is theirs to remove and count.
        config.settings = config.settings.deliver_events(false).remove_unloadable(false);
        Ok(Target { config, doubt })
    }
}

impl Target {
    pub(crate) async fn open(self) -> Result<Manager> {
        if let Some(doubt) = self.doubt {
            eprintln!("note: {doubt}, so the server may judge otherwise which sessions are live");
        }
        Ok(self.connect().await?.0)
    }

    pub(crate) async fn connect(self) -> Result<(Manager, Backend)> {
        let Config { settings, store, mut redis, .. } = self.config;
        let (store, backend) = match store {
            StoreUrl::File(dir) => (AnyStore::new(open_files(&dir).await?), Backend::File(dir)),
            StoreUrl::Redis(url) => {
                redis.url = url;
                let store = RedisStore::connect(redis).await?;
                (AnyStore::new(store.clone()), Backend::Redis(store))
            }
            _ => bail!(
                "the store is `memory`, so only the server itself can see its sessions; \
                 this command needs `file:DIR` or a Redis URL"
            ),
        };
        Ok((Manager::with_store(settings, Tokio::default(), store)?, backend))
    }
}

async fn open_files(dir: &Path) -> Result<FileStore> {
    // Opening would create it, and a mistyped path would pass for an empty store.
    ensure!(dir.try_exists().unwrap_or(true), "there is no session directory {dir:?}");
    // The store's files are private, so the server could not read one that root had replaced.
    #[cfg(unix)]
    if let Ok(lock) = dir.join("seshen.lock").metadata() {
        let owner = std::os::unix::fs::MetadataExt::uid(&lock);
        ensure!(
            owner == rustix::process::geteuid().as_raw(),
            "the file store {dir:?} is another user's; run this with `sudo -u '#{owner}'`"
        );
    }
    FileStore::open(dir).await.map_err(|error| match error {
        OpenError::Locked { dir } => anyhow!(
            "a running server (or another process) holds the file store {dir:?}; \
             a file store serves one process at a time, so stop it first"
        ),
        error => error.into(),
    })
}
