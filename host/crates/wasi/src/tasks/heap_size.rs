//! How much of the host's memory the arguments of a waiting call take.

use wasmtime::component::Resource;

pub(crate) trait HeapSize: Sized {
    fn heap_bytes(&self) -> usize {
        0
    }

    /// A list of bytes overrides this, so that it is not walked.
    fn heap_bytes_of_all(items: &[Self]) -> usize {
        items.iter().map(Self::heap_bytes).sum()
    }
}

impl HeapSize for u8 {
    fn heap_bytes_of_all(_: &[Self]) -> usize {
        0
    }
}

impl HeapSize for u64 {}

impl<T> HeapSize for Resource<T> {}

impl HeapSize for String {
    fn heap_bytes(&self) -> usize {
        self.len()
    }
}

impl<T: HeapSize> HeapSize for Vec<T> {
    fn heap_bytes(&self) -> usize {
        size_of_val(self.as_slice()) + T::heap_bytes_of_all(self)
    }
}

impl<T: HeapSize> HeapSize for Option<T> {
    fn heap_bytes(&self) -> usize {
        self.as_ref().map_or(0, T::heap_bytes)
    }
}
