//! The guest's handle table: which index holds what, and the order in which free ones are reused.

use serde::{Deserialize, Serialize};
use wasmtime::component::{Func, Resource};
use wasmtime::{Result, Store};

use crate::attempt::Attempt;
use crate::without_waiting;

/// Every index from 1 to the table's size is in one of the two lists.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Handles {
    /// By ascending index.
    pub(crate) live: Vec<LiveHandle>,
    /// The next to be used comes first.
    pub(crate) free: Vec<u32>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct LiveHandle {
    pub(crate) index: u32,
    /// Which of the component's imported resources it is.
    pub(crate) resource: usize,
    pub(crate) host_index: u32,
}

/// One of the host's types of handle, and how to take one out of a guest's table and put it back.
pub struct HandleType<T: 'static> {
    pub(crate) fits: fn(&Store<T>, Func) -> bool,
    /// Fails, and changes nothing, if the index holds another type.
    pub(crate) take: fn(&mut Store<T>, Func, u32) -> Result<u32>,
    /// Takes the host's index and a count of fillers, and returns the guest's index.
    pub(crate) put: fn(&mut Store<T>, Func, u32, u32) -> Result<u32>,
}

impl<T: Send> HandleType<T> {
    pub const fn of<R: 'static>() -> Self {
        Self {
            fits: |store, take| take.typed::<(u32,), (Resource<R>,)>(store).is_ok(),
            take: |store, take, index| {
                let take = take.typed::<_, (Attempt<Resource<R>>,)>(&*store)?;
                let (Attempt(taken),) = without_waiting(take.call_async(store, (index,)))?;
                Ok(taken?.rep())
            },
            put: |store, put, host_index, fillers| {
                let put = put.typed::<_, (u32,)>(&*store)?;
                Ok(without_waiting(
                    put.call_async(store, (Resource::<R>::new_own(host_index), fillers)),
                )?
                .0)
            },
        }
    }
}

impl Handles {
    pub(crate) fn size(&self) -> u32 {
        (self.live.len() + self.free.len()) as u32
    }

    /// Drops the free indices that a table would hand out anyway by growing.
    pub(crate) fn trim(&mut self) {
        while self.free.last() == Some(&self.size()) {
            self.free.pop();
        }
    }
}
