//! Non-persistent attributes, which stay on this node and never reach the store.

use alloc::boxed::Box;
use alloc::vec::Vec;
use core::any::Any;

use crate::Arc;
use crate::linkage::LOCALS;
use crate::store::Data;

#[derive(Clone)]
pub(crate) enum Local {
    /// The tagged value of an attribute that `non_persistent` names.
    Encoded(Data),
    Value(Arc<dyn Any + Send + Sync>),
}

impl Local {
    pub(crate) fn new(value: impl Any + Send + Sync) -> Self {
        LOCALS.ask_if(true);
        // By way of a box, because the `Arc` of targets without atomics does not coerce.
        Self::Value(Arc::from(Box::new(value) as Box<dyn Any + Send + Sync>))
    }

    pub(crate) fn encoded(&self) -> Option<&[u8]> {
        match self {
            Self::Encoded(data) => Some(data),
            Self::Value(_) => None,
        }
    }

    pub(crate) fn downcast<T: Any + Send + Sync>(&self, name: &str) -> crate::Result<Arc<T>> {
        let value = match self {
            Self::Value(value) => value.clone().downcast().ok(),
            Self::Encoded(_) => None,
        };
        let problem = "it is not of this type";
        value.ok_or_else(|| crate::Error::Value { name: name.into(), problem: problem.into() })
    }
}

/// A few values by name.
#[derive(Clone)]
pub(crate) struct Named<T>(Vec<(Box<str>, T)>);

pub(crate) type Locals = Named<Local>;
/// `None` removes.
pub(crate) type LocalChanges = Named<Option<Local>>;

impl<T> Default for Named<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T> Named<T> {
    #[inline(always)]
    pub(crate) fn is_empty(&self) -> bool {
        !LOCALS.is_used() || self.0.is_empty()
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (&str, &T)> {
        self.0.iter().map(|(name, value)| (&**name, value))
    }

    #[inline(always)]
    pub(crate) fn get(&self, name: &str) -> Option<&T> {
        if self.is_empty() {
            return None;
        }
        self.find(name).ok().map(|at| &self.0[at].1)
    }

    pub(crate) fn set(&mut self, name: &str, value: T) {
        match self.find(name) {
            Ok(at) => self.0[at].1 = value,
            Err(at) => self.0.insert(at, (name.into(), value)),
        }
    }

    pub(crate) fn remove(&mut self, name: &str) {
        if let Ok(at) = self.find(name) {
            self.0.remove(at);
        }
    }

    fn find(&self, name: &str) -> Result<usize, usize> {
        self.0.binary_search_by(|(other, _)| (**other).cmp(name))
    }
}

impl Locals {
    /// The encoded bytes. What a Rust value holds cannot be known.
    pub(super) fn weight(&self) -> usize {
        self.iter().map(|(name, local)| name.len() + local.encoded().map_or(0, <[u8]>::len)).sum()
    }
}

impl LocalChanges {
    #[inline(always)]
    pub(crate) fn laid_over(&self, base: Option<&Arc<Locals>>) -> Option<Arc<Locals>> {
        if self.is_empty() { base.cloned() } else { self.applied_to(base) }
    }

    fn applied_to(&self, base: Option<&Arc<Locals>>) -> Option<Arc<Locals>> {
        let mut locals = base.map_or_else(Locals::default, |base| Locals::clone(base));
        for (name, change) in self.iter() {
            match change {
                Some(local) => locals.set(name, local.clone()),
                None => locals.remove(name),
            }
        }
        (!locals.is_empty()).then(|| Arc::new(locals))
    }
}
