//! `relay ...`, which makes async calls, and the export that answers them.

#[cfg(feature = "caller")]
pub use caller::run;

#[cfg(feature = "caller")]
mod caller {
    use std::cell::RefCell;

    use wasip3::wit_bindgen::{StreamReader, StreamWriter};

    use crate::tasks::{read_chunk, take, write};
    use crate::{Outcome, text, unknown};

    wit_bindgen::generate!({ path: "../relay.wit", world: "caller" });
    use test::relay::relay;

    thread_local! {
        static SENDING: RefCell<Option<StreamWriter<u8>>> = const { RefCell::new(None) };
        static RECEIVING: RefCell<Option<StreamReader<u8>>> = const { RefCell::new(None) };
    }

    pub async fn run(words: &[&str]) -> Outcome {
        match *words {
            ["run", script] => Ok(Some(relay::run(script.into()).await)),
            ["echo"] => {
                let echoed = relay::echo(u64::MAX, "é".into(), vec![1, 2], Some(0.5)).await;
                Ok(Some(format!("{echoed:?}")))
            }
            ["open", script] => {
                let (writer, reader) = wit_stream::new();
                RECEIVING.set(Some(relay::shout(reader, script.into()).await?));
                SENDING.set(Some(writer));
                Ok(None)
            }
            ["send", word] => {
                let mut stream = take(&SENDING)?;
                let written = write(&mut stream, word).await;
                SENDING.set(Some(stream));
                written
            }
            ["finish"] => Ok(SENDING.take().and(None)),
            ["read"] => {
                let mut stream = take(&RECEIVING)?;
                let chunk = read_chunk(&mut stream).await.ok_or("ended")?;
                RECEIVING.set(Some(stream));
                Ok(text(chunk))
            }
            _ => unknown(words),
        }
    }
}

#[cfg(not(feature = "caller"))]
mod callee {
    use wasip3::wit_bindgen::StreamReader;

    use crate::Probe;
    use crate::tasks::{STARTED, peers, read_chunk, run_nested, write};

    wit_bindgen::generate!({ path: "../relay.wit", world: "callee" });
    export!(Probe);

    impl exports::test::relay::relay::Guest for Probe {
        async fn run(script: String) -> String {
            let lines = run_nested(script).await;
            STARTED.take();
            peers::close_all();
            lines
        }

        async fn shout(
            mut data: StreamReader<u8>,
            script: String,
        ) -> Result<StreamReader<u8>, String> {
            let (mut writer, reader) = wit_stream::new();
            wasip3::spawn(async move {
                while let Some(chunk) = read_chunk(&mut data).await {
                    let lines = run_nested(script.clone()).await;
                    let _ = write(
                        &mut writer,
                        [chunk.to_ascii_uppercase(), lines.into()].join(&b' '),
                    )
                    .await;
                }
            });
            Ok(reader)
        }

        async fn echo(
            a: u64,
            b: String,
            c: Vec<u8>,
            d: Option<f64>,
        ) -> (u64, String, Vec<u8>, Option<f64>) {
            (a, b, c, d)
        }
    }
}
