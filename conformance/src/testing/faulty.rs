use seshen_core::store::{
    self, Due, Key, Known, Loaded, Namespace, Notices, Page, StoreError, Swap, Swapped, Touch,
};

use super::{Call, Faults};

// Every `SendStore` is a `Store`, so one type cannot follow its store in being either.
macro_rules! faulty {
    ($(#[$doc:meta])* $name:ident: $port:path) => {
        $(#[$doc])*
        #[derive(Clone, Debug)]
        pub struct $name<S> {
            pub(super) store: S,
            pub(super) faults: Faults,
        }

        impl<S: $port> $port for $name<S> {
            fn is_shared(&self) -> bool {
                self.store.is_shared()
            }

            fn may_evict(&self) -> bool {
                self.store.may_evict()
            }

            async fn load(&self, key: &Key, known: Option<Known>) -> Result<Loaded, StoreError> {
                self.faults.pass(Call::Load, key.kind, || self.store.load(key, known)).await
            }

            async fn swap(&self, key: &Key, swap: Swap) -> Result<Swapped, StoreError> {
                self.faults.pass(Call::Swap, key.kind, || self.store.swap(key, swap)).await
            }

            async fn touch(&self, key: &Key, touch: Touch) -> Result<bool, StoreError> {
                self.faults.pass(Call::Touch, key.kind, || self.store.touch(key, touch)).await
            }

            async fn due(&self, query: Due) -> Result<Page, StoreError> {
                self.faults.pass(Call::Due, query.kind, || self.store.due(query)).await
            }

            fn announce(&self, namespace: &Namespace, message: &[u8]) {
                self.store.announce(namespace, message);
            }

            fn watch(&self, namespace: &Namespace) -> Option<Notices> {
                self.store.watch(namespace)
            }
        }
    };
}

faulty! {
    /// A store that fails on demand, from [`Faults::wrap`].
    Faulty: store::SendStore
}

faulty! {
    /// A store that fails on demand and need not be `Send`, from [`Faults::wrap_local`].
    LocalFaulty: store::Store
}
