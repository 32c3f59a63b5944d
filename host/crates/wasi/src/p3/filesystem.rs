//! `write-via-stream` and `append-via-stream` of `wasi:filesystem/types@0.3.0`.

use std::io;

use difc_resources::files::{Descriptor, FileWriter, errno};
use difc_resources::streams::StreamError;
use rustix::io::Errno;
use wasmtime::component::{ComponentType, FutureReader, Lift, Linker, Lower, StreamReader};
use wasmtime::component::{Resource, ResourceTable, ResourceType};
use wasmtime::{Result, StoreContextMut};

use super::streams::pipe;

type Fd = Resource<Descriptor>;
type Ending = FutureReader<Result<(), ErrorCode>>;

pub fn link<T: 'static>(
    linker: &mut Linker<T>,
    table: fn(&mut T) -> &mut ResourceTable,
) -> Result<()> {
    let mut types = linker.instance("wasi:filesystem/types@0.3.0")?;
    let descriptor = ResourceType::host::<Descriptor>();
    types.resource("descriptor", descriptor, move |mut store, index| {
        table(store.data_mut()).delete(Fd::new_own(index))?;
        Ok(())
    })?;
    types.func_wrap(
        "[method]descriptor.write-via-stream",
        move |mut store, (fd, data, offset): (Fd, StreamReader<u8>, u64)| {
            let writer = table(store.data_mut()).get(&fd)?.writer(Some(offset));
            Ok((write(store, data, writer)?,))
        },
    )?;
    types.func_wrap(
        "[method]descriptor.append-via-stream",
        move |mut store, (fd, data): (Fd, StreamReader<u8>)| {
            let writer = table(store.data_mut()).get(&fd)?.writer(None);
            Ok((write(store, data, writer)?,))
        },
    )
}

fn write<T: 'static>(
    mut store: StoreContextMut<'_, T>,
    mut data: StreamReader<u8>,
    writer: io::Result<FileWriter>,
) -> Result<Ending> {
    let piped = match writer {
        Ok(writer) => Ok(pipe(&mut store, data, writer)?),
        Err(error) => data.close(&mut store).map(|()| Err(error))?,
    };
    let ending = async move {
        match piped?.await {
            Ok(StreamError::Failed(cause)) => Err(cause),
            // Nothing but a cut closes a file's stream.
            Ok(_) => Err(io::Error::from(Errno::ACCESS)),
            Err(_ended_by_guest) => Ok(()),
        }
    };
    FutureReader::new(&mut store, async move {
        Ok::<_, wasmtime::Error>(ending.await.map_err(ErrorCode::from))
    })
}

macro_rules! error_codes {
    ($($errno:ident => $case:ident $name:tt,)*) => {
        #[derive(ComponentType, Lift, Lower)]
        #[component(variant)]
        enum ErrorCode {
            $(#[component(name = $name)] $case,)*
            #[component(name = "other")]
            Other(Option<String>),
        }

        impl From<io::Error> for ErrorCode {
            fn from(error: io::Error) -> Self {
                match errno(&error) {
                    $(Errno::$errno => Self::$case,)*
                    _ => Self::Other(None),
                }
            }
        }
    };
}

error_codes! {
    ACCESS => Access "access",
    ALREADY => Already "already",
    BADF => BadDescriptor "bad-descriptor",
    BUSY => Busy "busy",
    DEADLK => Deadlock "deadlock",
    DQUOT => Quota "quota",
    EXIST => Exist "exist",
    FBIG => FileTooLarge "file-too-large",
    ILSEQ => IllegalByteSequence "illegal-byte-sequence",
    INPROGRESS => InProgress "in-progress",
    INTR => Interrupted "interrupted",
    INVAL => Invalid "invalid",
    IO => Io "io",
    ISDIR => IsDirectory "is-directory",
    LOOP => Loop "loop",
    MLINK => TooManyLinks "too-many-links",
    MSGSIZE => MessageSize "message-size",
    NAMETOOLONG => NameTooLong "name-too-long",
    NODEV => NoDevice "no-device",
    NOENT => NoEntry "no-entry",
    NOLCK => NoLock "no-lock",
    NOMEM => InsufficientMemory "insufficient-memory",
    NOSPC => InsufficientSpace "insufficient-space",
    NOTDIR => NotDirectory "not-directory",
    NOTEMPTY => NotEmpty "not-empty",
    NOTRECOVERABLE => NotRecoverable "not-recoverable",
    NOTSUP => Unsupported "unsupported",
    NOTTY => NoTty "no-tty",
    NXIO => NoSuchDevice "no-such-device",
    OVERFLOW => Overflow "overflow",
    PERM => NotPermitted "not-permitted",
    PIPE => Pipe "pipe",
    ROFS => ReadOnly "read-only",
    SPIPE => InvalidSeek "invalid-seek",
    TXTBSY => TextFileBusy "text-file-busy",
    XDEV => CrossDevice "cross-device",
}
